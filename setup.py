"""Each top-level folder holds one import package. All other metadata is in pyproject.toml."""

from setuptools import find_packages, setup

FOLDERS = {
    "drypoint": "deploy",
    "drypoint_kernels": "kernels",
    "drypoint_calibration": "calibration",
    "drypoint_train": "train",
}

setup(
    packages=[package for folder in FOLDERS.values() for package in find_packages(folder)],
    package_dir={package: f"{folder}/{package}" for package, folder in FOLDERS.items()},
)
