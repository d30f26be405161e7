"""Structs: named fields in memory that Python and compiled code share.

Every struct is passed as one pointer to 8-byte words, so a search loop compiles once and calls any operator by its
address.
"""

import ctypes
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, cast, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np import arrayobj, numpy_support

from gp_base.jit.aliasing import mark_field

WORD = ir.IntType(64)
_SCALAR_TYPES = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


class Field(NamedTuple):
    offset: int  # in 8-byte words; an array takes one for its data and one for each dimension
    type: Any
    dtype: np.dtype | None

    @property
    def c_type(self) -> Any:
        if self.dtype is not None:
            return ctypes.c_int64 * (1 + self.type.ndim)
        return ctypes.c_double if self.type == types.float64 else ctypes.c_int64


def _make_scalar_property(name: str, python_type: type) -> property:
    """Return a property backed by the struct's memory, so that Python and kernels see each other's writes."""
    get_value = attrgetter(f"_memory.{name}")
    return property(
        (lambda struct: bool(get_value(struct))) if python_type is bool else get_value,
        lambda struct, value: setattr(struct._memory, name, value),
    )


class _ReferenceField:
    """Descriptor of an array or struct field. It has no `__get__`, so reads use the instance dictionary."""

    def __init__(self, name: str, field: Field) -> None:
        self.name = name
        self.field = field

    def __set__(self, struct: Any, value: Any) -> None:
        _, field_type, dtype = self.field
        if dtype is None:
            setattr(struct._memory, self.name, field_type.get_address(value))
        elif not isinstance(value, np.ndarray):
            raise TypeError(f"{type(struct).__name__}.{self.name} must be a NumPy array; got {type(value).__name__}")
        elif value.dtype == dtype and value.ndim == field_type.ndim and value.flags.c_contiguous:
            setattr(struct._memory, self.name, (value.ctypes.data, *value.shape))
        else:
            raise TypeError(
                f"{type(struct).__name__}.{self.name} must be a contiguous {field_type.ndim}-D array of {dtype}; got a"
                f" {'' if value.flags.c_contiguous else 'non-contiguous '}{value.ndim}-D array of {value.dtype}"
            )
        struct.__dict__[self.name] = value


@dataclass_transform(kw_only_default=True)
class Struct:
    """Subclasses annotate fields as int, float, bool, an array alias or a struct. Only scalars may have defaults."""

    _fields: ClassVar[dict[str, Field]] = {}
    _defaults: ClassVar[dict[str, Any]] = {}
    _word_count: ClassVar[int] = 0
    _scalar_names: ClassVar[list[str]]
    _memory_type: ClassVar[type[ctypes.Structure]]
    _address_as_Struct = property(attrgetter("_address"))

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        cls._defaults = dict(cls._defaults)
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if name in cls._fields or get_origin(hint) is ClassVar:
                continue
            field_type = get_numba_type(hint)
            is_array = isinstance(field_type, types.Array)
            field = Field(cls._word_count, field_type, numpy_support.as_dtype(field_type.dtype) if is_array else None)
            cls._fields[name] = field
            cls._word_count += 1 + (field_type.ndim if is_array else 0)
            if name in vars(cls):
                cls._defaults[name] = vars(cls)[name]
            setattr(
                cls, name, _make_scalar_property(name, hint) if hint in _SCALAR_TYPES else _ReferenceField(name, field)
            )
        cls._scalar_names = [name for name, field in cls._fields.items() if field.type in _SCALAR_TYPES.values()]
        layout = [(name, field.c_type) for name, field in cls._fields.items()]
        cls._memory_type = type(cls.__name__, (ctypes.Structure,), {"_fields_": layout})
        # Unboxing reads this attribute, so a struct of the wrong class raises an error instead of crashing.
        setattr(cls, get_struct_type(cast(Any, cls)).address_attribute, Struct._address_as_Struct)

    def __init__(self, **values: Any) -> None:
        values = self._defaults | values
        if values.keys() != self._fields.keys():
            names = sorted(values.keys() ^ self._fields.keys())
            raise TypeError(f"{type(self).__name__}: missing or unknown fields {names}")
        self._memory = self._memory_type()
        self._address = ctypes.addressof(self._memory)
        for name, value in values.items():
            setattr(self._memory if name in self._scalar_names else self, name, value)

    def get_scalar_fields(self) -> dict[str, Any]:
        """Return the int, float and bool fields by name. Kernels can assign only these."""
        return {name: getattr(self, name) for name in self._scalar_names}

    def set_scalar_fields(self, values: dict[str, Any]) -> None:
        """Assign `values`, which maps field names to scalars."""
        memory = self._memory
        for name, value in values.items():
            setattr(memory, name, value)

    def __reduce__(self) -> Any:
        """Pickle the attribute `load_copy`, a function that returns an equivalent struct, if the creator has set it."""
        if load_copy := vars(self).get("load_copy"):
            return load_copy, ()
        raise TypeError(
            f"a {type(self).__name__} holds memory addresses and cannot be copied or pickled; construct a new one"
        )


class StructType(types.Type):
    def __init__(self, struct: type[Struct], name_suffix: str = "") -> None:
        self.struct = struct
        self.address_attribute = f"_address_as_{struct.__name__}"
        super().__init__(f"{struct.__module__}.{struct.__name__}{name_suffix}")

    def get_address(self, value: Any) -> int:
        """Return the address of `value`, which is being stored in a field of this type."""
        return getattr(value, self.address_attribute)


@cache
def get_struct_type(struct: Any) -> Any:
    return StructType(struct)


def get_numba_type(hint: Any) -> Any:
    """Return the Numba type of the annotation `hint`, or raise TypeError if compiled code does not support it."""
    if hint in _SCALAR_TYPES:
        return _SCALAR_TYPES[hint]
    if get_origin(hint) is tuple:
        return types.Tuple([get_numba_type(item) for item in get_args(hint)])
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if isinstance(hint, type) and issubclass(hint, Struct):
        return get_struct_type(cast(Any, hint))
    raise TypeError(
        f"a kernel or struct cannot have the annotation {hint!r}; use int, float, bool, a Struct subclass, or an array"
        " alias of gp_base.jit such as Floats"
    )


@register_model(StructType)
class PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct_type: StructType) -> None:
        super().__init__(manager, struct_type, WORD.as_pointer())


@unbox(StructType)
def _unbox_struct(struct_type: StructType, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, struct_type.address_attribute)
    pointer = cgutils.alloca_once_value(c.builder, cgutils.voidptr_t(None))
    with c.builder.if_then(cgutils.is_not_null(c.builder, address)):
        c.builder.store(c.pyapi.long_as_voidptr(address), pointer)
        c.pyapi.decref(address)
    native = c.builder.bitcast(c.builder.load(pointer), WORD.as_pointer())
    return NativeValue(native, is_error=cgutils.is_null(c.builder, address))


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct_type: StructType, name: str) -> Any:
        return struct_type.struct._fields[name].type if name in struct_type.struct._fields else None


def _get_field_pointer(builder: Any, struct: Any, offset: int, value_type: Any) -> Any:
    return builder.bitcast(builder.gep(struct, [WORD(offset)], inbounds=True), value_type.as_pointer())


def _load_invariant(builder: Any, struct: Any, offset: int, value_type: Any) -> Any:
    """Load the word at `offset` as invariant: compiled code cannot rebind an array or a struct."""
    value = builder.load(_get_field_pointer(builder, struct, offset, value_type))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StructType)
def get_field(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    offset, field_type, dtype = struct_type.struct._fields[name]
    if isinstance(field_type, StructType):
        return _load_invariant(builder, struct, offset, WORD.as_pointer())
    if dtype is None:
        storage_type = types.int64 if field_type == types.boolean else field_type
        value = builder.load(_get_field_pointer(builder, struct, offset, context.get_value_type(storage_type)))
        mark_field(value, offset)
        return context.cast(builder, value, storage_type, field_type)
    array = context.make_array(field_type)(context, builder)
    shape = [_load_invariant(builder, struct, offset + 1 + axis, WORD) for axis in range(field_type.ndim)]
    strides = [WORD(dtype.itemsize)]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    data = _load_invariant(builder, struct, offset, array.data.type)
    arrayobj.populate_array(array, data=data, shape=shape, strides=strides, itemsize=dtype.itemsize, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    offset, field_type, _ = signature.args[0].struct._fields[name]
    if field_type not in _SCALAR_TYPES.values():
        raise TypeError(f"compiled code cannot rebind the non-scalar field {name}")
    storage_type = types.int64 if field_type == types.boolean else field_type
    value = context.cast(builder, args[1], signature.args[1], storage_type)
    mark_field(builder.store(value, _get_field_pointer(builder, args[0], offset, value.type)), offset)


def make_struct_constant(struct: Struct) -> Any:
    """Return an intrinsic that returns `struct`. Its callers embed the address, so they must not be cached."""

    def resolve_signature(_: Any) -> Any:
        return get_struct_type(cast(Any, type(struct)))(), lambda *_: WORD(struct._address).inttoptr(WORD.as_pointer())

    return intrinsic(resolve_signature)


@intrinsic
def get_struct_address(_: Any, struct: Any) -> Any:
    """Return the address of `struct` as an integer, in compiled code."""
    return types.int64(struct), lambda context, builder, signature, args: builder.ptrtoint(args[0], WORD)


def make_struct_caster(struct_class: type[Struct]) -> Any:
    """Return an intrinsic that casts an integer address to an instance of `struct_class`."""

    def resolve_signature(_: Any, address: Any) -> Any:
        signature = get_struct_type(cast(Any, struct_class))(types.int64)
        return signature, lambda context, builder, signature, args: builder.inttoptr(args[0], WORD.as_pointer())

    return intrinsic(resolve_signature)
