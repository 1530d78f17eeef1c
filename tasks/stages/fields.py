"""The kinds of value that a stage stores. A field reads its value, and says how to write it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.store.groups import Group, StoredArray, as_bytes, as_hashes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

T = TypeVar("T")


@dataclass
class Contents:
    """What goes into a Zarr group. Each array comes with its dimension names."""

    arrays: dict[str, tuple[str, Rows]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)


class Field(ABC, Generic[T]):
    """An attribute of a view. It is stored under its own name, unless `stored_as` gives another."""

    def __init__(self, dims: str = "", *, stored_as: str = "") -> None:
        self.dims, self.name = dims, stored_as

    def __set_name__(self, view: type, name: str) -> None:
        self._attribute, self.name = name, self.name or name

    @overload
    def __get__(self, view: None, kind: type) -> Self: ...
    @overload
    def __get__(self, view: Any, kind: type) -> T: ...
    def __get__(self, view: Any, kind: type) -> Self | T:
        if view is None:
            return self
        value = vars(view)[self._attribute] = self.read(view.group, self.name)
        return value

    def is_in(self, group: Group, name: str) -> bool:
        return name in group

    @abstractmethod
    def read(self, group: Group, name: str) -> T: ...

    def write(self, contents: Contents, name: str, dims: str, value: Any) -> None:
        contents.arrays[name] = (dims, value)


class Values(Field[StoredArray]):
    """An array, read when it is indexed."""

    def read(self, group: Group, name: str) -> StoredArray:
        return group[name]


class Hashes(Field[Array]):
    """Samples' content hashes."""

    def read(self, group: Group, name: str) -> Array:
        return as_hashes(group[name][:])

    def write(self, contents: Contents, name: str, dims: str, value: Array) -> None:
        contents.arrays[name] = (f"{dims} byte", as_bytes(value))


class Attribute(Field[T]):
    """A JSON value."""

    def is_in(self, group: Group, name: str) -> bool:
        return name in group.attrs

    def read(self, group: Group, name: str) -> T:
        value: T = group.attrs[name]
        return value

    def write(self, contents: Contents, name: str, dims: str, value: T) -> None:
        contents.attrs[name] = value


@dataclass(frozen=True)
class StoredSparse:
    """The three arrays of a CSR matrix."""

    indptr: StoredArray
    indices: StoredArray
    data: StoredArray

    def load(self, n_columns: int | None = None) -> "csr_array":
        """The matrix; a square one, unless `n_columns` says otherwise."""
        from scipy.sparse import csr_array

        n_rows = len(self.indptr) - 1
        parts = self.data[:], self.indices[:], self.indptr[:]
        return csr_array(parts, shape=(n_rows, n_columns or n_rows))

    def row(self, number: int) -> tuple[Array, Array]:
        """One row's columns and values."""
        entries = slice(*self.indptr[number : number + 2].tolist())
        return self.indices[entries], self.data[entries]


class Sparse(Field[StoredSparse]):
    """A CSR matrix. `dims` names its rows."""

    def is_in(self, group: Group, name: str) -> bool:
        return f"{name}_indptr" in group

    def read(self, group: Group, name: str) -> StoredSparse:
        return StoredSparse(*(group[f"{name}_{part}"] for part in ("indptr", "indices", "data")))

    def write(self, contents: Contents, name: str, dims: str, value: "csr_array") -> None:
        contents.arrays[f"{name}_indptr"] = (f"{dims}_boundary", value.indptr)
        contents.arrays[f"{name}_indices"] = (f"{name}_entry", value.indices)
        contents.arrays[f"{name}_data"] = (f"{name}_entry", value.data)


class Maybe(Field[T | None]):
    """A field that not every result has. None stands for its absence."""

    def __init__(self, inner: Field[T]) -> None:
        super().__init__(inner.dims, stored_as=inner.name)
        self._inner = inner

    def is_in(self, group: Group, name: str) -> bool:
        return self._inner.is_in(group, name)

    def read(self, group: Group, name: str) -> T | None:
        return self._inner.read(group, name) if self.is_in(group, name) else None

    def write(self, contents: Contents, name: str, dims: str, value: Any) -> None:
        if value is not None:
            self._inner.write(contents, name, dims, value)


class PerDimension(Field[Callable[[int | None], T]]):
    """A field for each dimension d, written from a dict and stored as `<name>_<d>`.

    `{}` in the dimension names stands for that suffix. The key None has no suffix, and serves
    every dimension that has no value of its own.
    """

    def __init__(self, inner: Field[T]) -> None:
        super().__init__(inner.dims, stored_as=inner.name)
        self._inner = inner

    def read(self, group: Group, name: str) -> Callable[[int | None], T]:
        return lambda d: self._inner.read(group, f"{name}_{d}" if self.has(group, d) else name)

    def has(self, group: Group, d: int | None) -> bool:
        return self._inner.is_in(group, f"{self.name}_{d}")

    def write(
        self, contents: Contents, name: str, dims: str, value: Mapping[int | None, Any]
    ) -> None:
        for d, each in value.items():
            suffix = "" if d is None else f"_{d}"
            self._inner.write(contents, name + suffix, dims.replace("{}", suffix), each)
