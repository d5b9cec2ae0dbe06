"""Kinds of file that genlib does not read, but must not take for bare elements."""

from __future__ import annotations

import re

# Each pattern is for the first bytes, and takes in as many fixed ones as the kind has, so that
# raw data seldom fits it.
_COMPRESSORS = {
    "gzip": rb"\x1f\x8b\x08",
    "compress": rb"\x1f\x9d[\x89-\x90]",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK\x03\x04",
    "7-Zip": rb"7z\xbc\xaf\x27\x1c",
}
_MARKS = {
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "HDF4": rb"\x0e\x03\x13\x01",
    "GRIB": rb"GRIB.{3}[\x01\x02]",
    "ASDF": rb"#ASDF ",
    "Parquet": rb"PAR1",
    "Arrow": rb"ARROW1\0\0",
    "pickle": rb"\x80[\x04\x05]\x95.{4}\0{4}|\x80[\x02\x03]cnumpy|\x80\x02\x8a\x0a\x6c\xfc\x9c\x46",
    "SQLite": rb"SQLite format 3\0",
    "tar": rb".{257}ustar[\0 ]",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff([\xe0-\xef]..[A-Za-z]{4}|\xdb\0[\x43\x84])",
    "JPEG 2000": rb"\0\0\0\x0cjP  \r\n|\xff\x4f\xff\x51",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{4}\0{4}.{4}[\x0c\x28\x6c\x7c]\0{3}",
    "Netpbm": rb"P[1-6Ff]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "DICOM": rb".{128}DICM",
    "NRRD": rb"NRRD000\d",
    "MRC": rb".{208}MAP [\x44\x11]",
    "FLAC": rb"fLaC",
    "AIFF": rb"FORM.{4}AIF[FC]",
    "AU": rb"\.snd\0\0",
    "CAF": rb"caff\0\x01",
    "Wave64": rb"riff\x2e\x91\xcf\x11",
    "NIST SPHERE": rb"NIST_1A\n",
    "Ogg": rb"OggS\0",
    "MP3": rb"ID3[\x02-\x04]\0",
    "MP4": rb"\0\0..ftyp",
    "Matroska": rb"\x1a\x45\xdf\xa3",
    "AVI": rb"RIFF.{4}AVI ",
    "WebP": rb"RIFF.{4}WEBP",
}
SUFFIXES = (
    *(".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".7z", ".tar", ".fz"),
    *(".hdf", ".mat", ".grib", ".grib2", ".asdf"),
    *(".pt", ".pth", ".pkl", ".parquet", ".arrow", ".feather"),
    *(".png", ".jpg", ".jpeg", ".jp2", ".gif", ".bmp", ".webp", ".exr"),
    *(".pgm", ".ppm", ".dcm", ".nrrd", ".mrc"),
    *(".flac", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".ogg", ".mp3", ".mp4"),
)


def compressor(head: bytes) -> str | None:
    return _first_match(_COMPRESSORS, head)


def unread_kind(head: bytes) -> str | None:
    return _first_match(_MARKS, head)


def _first_match(marks: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, mark in marks.items() if re.match(mark, head, re.DOTALL)), None)
