"""The system's GStreamer, through its C library.

PyGObject is missing from most environments and copies each buffer, and OpenCV gives neither packets nor planes.
"""

import ctypes
import functools
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

from ..errors import BackendUnavailable, DrypointError

LIBRARIES = ("libgstapp-1.0.so.0", "libgstvideo-1.0.so.0")
NULL_STATE, PLAYING = 1, 4
FATAL_ERRORS = 1
ERROR_MESSAGES = 2
MAP_READ = 1
DELTA_UNIT = 1 << 13
NO_TIME = 2**64 - 1
PARSE_FAULTS = (
    "its syntax is wrong",
    "an element is not installed",
    "an element has no such property",
    "two elements cannot be linked",
    "a property cannot take its value",
)


class Error(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


class Buffer(ctypes.Structure):
    _fields_ = (
        ("object", c_void_p * 8),
        ("pool", c_void_p),
        ("pts", c_uint64),
        ("dts", c_uint64),
        ("duration", c_uint64),
    )


_BUFFER, _ERROR = POINTER(Buffer), POINTER(POINTER(Error))
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "g_error_free": (None, POINTER(Error)),
    "g_free": (None, c_void_p),
    "g_signal_emit_by_name": (None, c_void_p, c_char_p),
    "g_signal_lookup": (c_uint, c_char_p, c_size_t),
    "g_value_get_object": (c_void_p, c_void_p),
    "g_value_unset": (None, c_void_p),
    "gst_app_sink_get_caps": (c_void_p, c_void_p),
    "gst_app_sink_is_eos": (c_int, c_void_p),
    "gst_app_sink_try_pull_sample": (c_void_p, c_void_p, c_uint64),
    "gst_app_src_end_of_stream": (c_int, c_void_p),
    "gst_app_src_get_current_level_bytes": (c_uint64, c_void_p),
    "gst_app_src_push_buffer": (c_int, c_void_p, _BUFFER),
    "gst_bin_get_by_name": (c_void_p, c_void_p, c_char_p),
    "gst_bin_iterate_all_by_element_factory_name": (c_void_p, c_void_p, c_char_p),
    "gst_buffer_extract": (c_size_t, _BUFFER, c_size_t, c_void_p, c_size_t),
    "gst_buffer_fill": (c_size_t, _BUFFER, c_size_t, c_void_p, c_size_t),
    "gst_buffer_get_size": (c_size_t, _BUFFER),
    "gst_buffer_has_flags": (c_int, _BUFFER, c_uint),
    "gst_buffer_new_allocate": (_BUFFER, c_void_p, c_size_t, c_void_p),
    "gst_buffer_pool_config_get_params": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, POINTER(c_uint)),
    "gst_buffer_pool_get_config": (c_void_p, c_void_p),
    "gst_bus_pop_filtered": (c_void_p, c_void_p, c_int),
    "gst_element_get_bus": (c_void_p, c_void_p),
    "gst_element_send_event": (c_int, c_void_p, c_void_p),
    "gst_element_set_state": (c_int, c_void_p, c_int),
    "gst_error_get_message": (c_void_p, c_uint, c_int),
    "gst_init_check": (c_int, c_void_p, c_void_p, c_void_p),
    "gst_iterator_free": (None, c_void_p),
    "gst_iterator_next": (c_int, c_void_p, c_void_p),
    "gst_message_parse_error": (None, c_void_p, _ERROR, c_void_p),
    "gst_mini_object_unref": (None, c_void_p),
    "gst_object_unref": (None, c_void_p),
    "gst_parse_launch_full": (c_void_p, c_char_p, c_void_p, c_int, _ERROR),
    "gst_sample_get_buffer": (_BUFFER, c_void_p),
    "gst_sample_get_caps": (c_void_p, c_void_p),
    "gst_structure_free": (None, c_void_p),
    "gst_util_set_object_arg": (None, c_void_p, c_char_p, c_char_p),
    "gst_version_string": (c_char_p,),
    "gst_video_event_new_upstream_force_key_unit": (c_void_p, c_uint64, c_int, c_uint),
    "gst_video_frame_map": (c_int, c_void_p, c_void_p, _BUFFER, c_int),
    "gst_video_frame_unmap": (None, c_void_p),
    "gst_video_info_from_caps": (c_int, c_void_p, c_void_p),
}


@functools.cache
def library() -> Any:
    try:
        loaded = [ctypes.CDLL(name) for name in LIBRARIES]
    except OSError as error:
        raise BackendUnavailable(
            "GStreamer is not installed. Run: sudo apt install gstreamer1.0-plugins-base gstreamer1.0-plugins-good"
        ) from error
    functions = SimpleNamespace()
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = next((getattr(one, name) for one in loaded if hasattr(one, name)), None)
        if function is None:
            raise BackendUnavailable("This GStreamer is too old. Drypoint needs 1.18 or later.")
        function.restype, function.argtypes = result, arguments
        setattr(functions, name, function)
    if not functions.gst_init_check(None, None, None):
        raise BackendUnavailable("GStreamer does not start. Try gst-inspect-1.0.")
    return functions


class Sample:
    """One buffer from an appsink, with its caps."""

    def __init__(self, handle: int) -> None:
        gst = library()
        weakref.finalize(self, gst.gst_mini_object_unref, handle).atexit = False
        self.buffer = gst.gst_sample_get_buffer(handle)
        self.caps = gst.gst_sample_get_caps(handle)
        self.time_ns: int = self.buffer.contents.pts

    @property
    def is_key(self) -> bool:
        return not library().gst_buffer_has_flags(self.buffer, DELTA_UNIT)

    @property
    def is_scarce(self) -> bool:
        """Whether it is one of a fixed number of buffers, so that keeping it could halt its pipeline."""
        gst, most = library(), c_uint()
        if pool := self.buffer.contents.pool:
            config = gst.gst_buffer_pool_get_config(pool)
            gst.gst_buffer_pool_config_get_params(config, None, None, None, byref(most))
            gst.gst_structure_free(config)
        return most.value > 0

    def __bytes__(self) -> bytes:
        content = ctypes.create_string_buffer(library().gst_buffer_get_size(self.buffer))
        library().gst_buffer_extract(self.buffer, 0, content, len(content))
        return content.raw


class Pipeline:
    """A pipeline that ends in an appsink, and may begin with an appsrc. Its failures are DrypointErrors."""

    def __init__(self, description: str, secret: bool = False) -> None:
        """If it is `secret`, errors give only GStreamer's general wording, which quotes nothing of it."""
        self._gst = gst = library()
        self._secret = secret
        error = POINTER(Error)()
        self._handle = gst.gst_parse_launch_full(description.encode(errors="replace"), None, FATAL_ERRORS, byref(error))
        if not self._handle:
            message, code = error.contents.message.decode(errors="replace"), error.contents.code
            gst.g_error_free(error)
            raise DrypointError(PARSE_FAULTS[code if code < len(PARSE_FAULTS) else 0] if secret else message)
        self._bus = gst.gst_element_get_bus(self._handle)
        self._release = weakref.finalize(self, _release, self._handle, self._bus)
        self._release.atexit = False
        self._source = self._find("appsrc")
        self.sink = self._find("appsink")
        if not self.sink:
            raise DrypointError("it has no appsink")

    def _find(self, factory: str) -> int | None:
        """The pipeline keeps its elements alive."""
        gst, value = self._gst, (c_void_p * 3)()
        elements = gst.gst_bin_iterate_all_by_element_factory_name(self._handle, factory.encode())
        found = None
        if elements and gst.gst_iterator_next(elements, value) == 1:
            found = gst.g_value_get_object(value)
            gst.g_value_unset(value)
        if elements:
            gst.gst_iterator_free(elements)
        return found

    def element(self, name: str) -> int:
        found = self._gst.gst_bin_get_by_name(self._handle, name.encode())
        self._gst.gst_object_unref(found)
        return int(found)

    def set(self, element: int | None, properties: dict[str, object]) -> None:
        """Those that this version of the element lacks are passed over."""
        for name, value in properties.items():
            self._gst.gst_util_set_object_arg(element, name.encode(), str(value).encode())

    def accept(self, caps: str) -> None:
        """Limit the appsink to these caps, unless it was given its own."""
        if own := self._gst.gst_app_sink_get_caps(self.sink):
            self._gst.gst_mini_object_unref(own)
        else:
            self.set(self.sink, {"caps": caps})

    def start(self) -> None:
        if not self._gst.gst_element_set_state(self._handle, PLAYING):
            self._check()
            raise DrypointError("it does not start")

    def push(self, data: Any, size: int, time_ns: int, decode_ns: int = NO_TIME) -> None:
        """`data` is bytes or an address, and is copied."""
        buffer = self._gst.gst_buffer_new_allocate(None, size, None)
        self._gst.gst_buffer_fill(buffer, 0, data, size)
        buffer.contents.pts, buffer.contents.dts = time_ns, decode_ns
        self._gst.gst_app_src_push_buffer(self._source, buffer)

    @property
    def is_behind(self) -> bool:
        """Whether something that was pushed is still waiting in the appsrc."""
        return self._gst.gst_app_src_get_current_level_bytes(self._source) > 0

    def ask_for_key_frame(self, encoder: int) -> None:
        gst = self._gst
        gst.gst_element_send_event(self.sink, gst.gst_video_event_new_upstream_force_key_unit(NO_TIME, True, 0))
        # NVIDIA's encoder has a signal of its own for this. An object begins with its class, and that with its type.
        if gst.g_signal_lookup(b"force-IDR", ctypes.cast(encoder, POINTER(POINTER(c_size_t)))[0][0]):
            gst.g_signal_emit_by_name(encoder, b"force-IDR")

    def pull(self, wait_s: float) -> Sample | None:
        if handle := self._gst.gst_app_sink_try_pull_sample(self.sink, round(wait_s * 1e9)):
            return Sample(handle)
        self._check()
        return None

    def end(self) -> None:
        """Say that nothing more will be pushed, so that all that is held comes out."""
        self._gst.gst_app_src_end_of_stream(self._source)

    @property
    def has_ended(self) -> bool:
        return bool(self._gst.gst_app_sink_is_eos(self.sink))

    def _check(self) -> None:
        """Raise the first error. This also drops the other messages, which would gather for ever."""
        gst, error = self._gst, POINTER(Error)()
        if not (message := gst.gst_bus_pop_filtered(self._bus, ERROR_MESSAGES)):
            return
        gst.gst_message_parse_error(message, byref(error), None)
        text = error.contents.message
        if self._secret:
            general = gst.gst_error_get_message(error.contents.domain, error.contents.code)
            text = ctypes.string_at(general)
            gst.g_free(general)
        gst.g_error_free(error)
        gst.gst_mini_object_unref(message)
        raise DrypointError(text.decode(errors="replace").partition(". ")[0].rstrip(".\n"))

    def close(self) -> None:
        self._release()


def _release(pipeline: int, bus: int) -> None:
    gst = library()
    gst.gst_element_set_state(pipeline, NULL_STATE)
    gst.gst_object_unref(bus)
    gst.gst_object_unref(pipeline)
