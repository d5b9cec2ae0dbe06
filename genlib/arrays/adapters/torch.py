"""PyTorch's tensors, read and written in place with autograd's knowledge."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.arrays.memory import Memory
from genlib.arrays.metadata import Unwrapped
from genlib.arrays.places import is_instance
from genlib.runtime.format import Format
from genlib.runtime.sources import View


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not is_instance(given, "torch.masked", "MaskedTensor"):
        return None
    if given.is_sparse or not given.is_cpu:
        raise TypeError(f"{operation} would ignore the mask; fill the masked elements first")
    return Unwrapped(given.get_data(), ~given.get_mask().numpy())


def format_of(tensor: Any, operation: str) -> Format:
    """A tensor's format, if its memory holds its values as they are."""
    if tensor.is_conj() or tensor.is_neg():
        raise TypeError(f"{operation}: call .resolve_conj().resolve_neg() on this tensor first")
    if tensor.is_nested or tensor.layout is not sys.modules["torch"].strided:
        raise TypeError(f"{operation} reads dense tensors; call .to_dense() on this one first")
    dtype = resolve(str(tensor.dtype).removeprefix("torch."), operation)
    if dtype.block:  # a package's format that only shares the name
        raise TypeError(f"{operation} cannot read {tensor.dtype}; view the tensor as uint8")
    return dtype


def view_of(tensor: Any, operation: str) -> View:
    """It lasts until the tensor is resized. `tensor.numpy()` would forbid that for good."""
    if not tensor.is_cpu:
        raise TypeError(f"{operation} reads host memory, but this tensor is on {tensor.device}")
    dtype, storage = format_of(tensor, operation), tensor.untyped_storage()
    if not tensor.numel():
        return View(np.empty(tensor.shape, dtype.storage), dtype)
    if not storage.nbytes():
        raise ValueError(f"{operation}: this tensor's storage has been freed")
    raw, size = np.asarray(Memory(storage.data_ptr(), storage.nbytes(), storage)), dtype.itemsize
    layout = tensor.storage_offset() * size, [step * size for step in tensor.stride()]
    return View(np.ndarray(tensor.shape, dtype.storage, raw, *layout), dtype)


def read_only_view_of(tensor: Any, operation: str) -> View:
    view = view_of(tensor, operation)
    view.array.flags.writeable = False
    return view


def pin(tensor: Any) -> None:
    """Forbid resizing, for a view that may outlive the call."""
    torch = sys.modules["torch"]
    torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()


def watch(tensor: Any) -> Callable[[], None]:
    """A check that the tensor's memory is still where it is now."""
    storage = tensor.untyped_storage()
    place = storage.data_ptr(), storage.nbytes()

    def check() -> None:
        if (storage.data_ptr(), storage.nbytes()) != place:
            raise ValueError(
                "a tensor's memory has moved since gl.lazy; build the expression again"
            )

    return check


def announce_write(tensor: Any, operation: str) -> None:
    """As after PyTorch's own writes, `backward` then refuses a graph that saved the old values."""
    torch = sys.modules["torch"]
    whole = tensor if tensor._base is None else tensor._base
    if whole.grad_fn is not None and torch.is_grad_enabled():
        raise ValueError(
            f"{operation} cannot record a write in autograd's graph; write to a new tensor, or to "
            "tensor.detach()"
        )
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
