"""Reading list and label files as text."""

import json
import re
from pathlib import Path
from typing import Any

from ..errors import DrypointError

# In Chinese and Japanese code pages, a letter's second byte can be a backslash, which escapes nothing.
_FALSE_ESCAPE = re.compile(r'\ufffd[^\x00-\x7f]*\\+(?=[^\\"]|"\s*[,:\]}])')


def read_text(path: Path) -> str:
    """UTF-8, 16 or 32, as JSON files may be."""
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise DrypointError(f"{path} is not text in UTF-8. Save it in that encoding.") from error


def read_json(path: Path) -> Any:
    """Letters that are not Unicode are lost: in a file of shapes they name classes, which are not needed."""
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")
    return json.loads(_FALSE_ESCAPE.sub("\ufffd/", text))
