"""Writes files with each field's own library, or by hand where that cannot."""

import struct

import numpy as np

from support.depth import library


def fits_file(path, *arrays, **cards):
    """The arrays are stored as they are, whatever the cards say. Any but the first are named."""
    fits = library("astropy.io.fits")
    units = [fits.PrimaryHDU(arrays[0])]
    units += [fits.ImageHDU(a, name="SCI", ver=n) for n, a in enumerate(arrays[1:], 1)]
    units[0].header.update(cards)
    fits.HDUList(units).writeto(path, output_verify="ignore", overwrite=True)
    return path


def with_cards(path, *cards):
    """Adds cards, letter for letter, to the first header of a FITS file."""
    text = "".join(card.ljust(80) for card in (*cards, "END"))
    return patched(path, b"END".ljust(80), text.encode())


def segy_file(path, traces, code=5, endian="big", texts=0):
    segyio = library("segyio")
    spec = segyio.spec()
    spec.samples, spec.tracecount = range(traces.shape[1]), len(traces)
    spec.format, spec.endian, spec.ext_headers = code, endian, texts
    with segyio.create(path, spec) as survey:
        for number, trace in enumerate(traces):
            survey.header[number] = {segyio.su.ns: len(trace) % 2**15, segyio.su.tracl: -1}
            survey.trace[number] = trace.copy()
    return path


def wav_file(path, samples):
    library("scipy.io.wavfile").write(path, 8000, samples)
    return path


def riff(data, width, channels=1, encoding=1, container=b"RIFF", extensible=False, before=b""):
    """The bytes of a WAV file. `before` is a chunk that comes before the samples."""
    mark = ">" if container == b"RIFX" else "<"

    def chunk(name, body, size=None):
        return name + struct.pack(f"{mark}I", size or len(body)) + body + bytes(len(body) % 2)

    frame, tag = width * channels, 0xFFFE if extensible else encoding
    fields = struct.pack(f"{mark}HHIIHH", tag, channels, 8000, 8000 * frame, frame, 8 * width)
    if extensible:
        fields += struct.pack(f"{mark}HHIIHH", 22, 8 * width, 0, encoding, 0, 16)
        fields += bytes.fromhex("800000aa00389b71")
    unknown = 0xFFFFFFFF if container == b"RF64" else None
    body = chunk(b"fmt ", fields) + chunk(b"LIST", before) + chunk(b"data", data, unknown)
    if unknown:
        body = chunk(b"ds64", struct.pack("<QQQI", len(body) + 40, len(data), 0, 0)) + body
    return chunk(container, b"WAVE" + body, unknown)


def nifti_file(path, voxels, kind="Nifti1Image", slope_inter=None, endianness="<"):
    image = getattr(library("nibabel"), kind)
    header = image.header_class(endianness=endianness)
    header.set_data_dtype(voxels.dtype)
    made = image(voxels, np.eye(4), header)
    if slope_inter:
        made.header.set_slope_inter(*slope_inter)
    made.to_filename(path)
    return path


def safetensors_file(path, **tensors):
    library("safetensors.numpy").save_file(tensors, path, {"made": "here"})
    return path


def gguf_file(path, endian="LITTLE", alignment=None, **tensors):
    """A tensor is an array, or its bytes and the name of their type."""
    gguf = library("gguf")
    writer = gguf.GGUFWriter(path, "llama", endianess=gguf.GGUFEndian[endian])
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_token_list(["a", "bc", "déf"])
    writer.add_token_scores([1.0, 2.0, 3.0])
    writer.add_array("nested", [[1, 2], [3]])
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=kind and gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def patched(path, at, new):
    """`at` is a position, or the bytes at whose first occurrence to write."""
    data = path.read_bytes()
    at = data.index(at) if isinstance(at, bytes) else at
    path.write_bytes(data[:at] + new + data[at + len(new) :])
    return path
