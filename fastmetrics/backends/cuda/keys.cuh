// Reading a value of any dtype as an int64 key, and numbering keys. See protocol.py.

#define MISSING (-0x7FFFFFFFFFFFFFFFll - 1)
#define IRREGULAR (MISSING + 1)

// Positions in protocol.DTYPES.
enum Dtype { INT64, BOOL, UINT8, INT8, UINT16, INT16, UINT32, INT32, UINT64, HALF, FLOAT, DOUBLE };

struct Column { i64 address, stride, dtype, lookup, lookup_size; };
struct Book { i64 low, span, size, ignored, listed, closed; };

template <typename T>
__device__ __forceinline__ T load(i64 address) {
  if (address % (i64)sizeof(T) == 0) return *(const T*)address;
  T value;
  for (int i = 0; i < (int)sizeof(T); ++i) ((u8*)&value)[i] = ((const u8*)address)[i];
  return value;
}

// Straight to a double, since CuPy compiles with subnormal floats flushed to zero.
__device__ __forceinline__ double from_half(u64 bits) {
  u64 wide = (bits & 0x8000) << 48 | (bits & 0x7FFF) << 42;
  if ((bits & 0x7C00) == 0x7C00) wide |= 0x7FF0000000000000ull;
  return __longlong_as_double((i64)wide) * 0x1p1008;
}

__device__ __forceinline__ i64 key_of(double value, i64) {
  if (value != value) return MISSING;
  i64 whole = fabs(value) < 0x1p63 ? (i64)value : 0;
  return (double)whole == value ? whole : IRREGULAR;
}

__device__ __forceinline__ i64 key_of(float value, i64) { return key_of((double)value, 0); }

__device__ __forceinline__ i64 key_of(u8 bits, i64 dtype) {
  return dtype == INT8 ? (int)(signed char)bits : dtype == BOOL ? (int)(bits != 0) : (int)bits;
}

__device__ __forceinline__ i64 key_of(u16 bits, i64 dtype) {
  return dtype == INT16 ? (int)(short)bits : (int)bits;
}

__device__ __forceinline__ i64 key_of(u32 bits, i64 dtype) {
  return dtype == INT32 ? (i64)(int)bits : (i64)bits;
}

// MISSING is kept for floats, so an integer that low counts as irregular.
__device__ __forceinline__ i64 key_of(u64 bits, i64 dtype) {
  return (i64)bits < (dtype == UINT64 ? 0 : IRREGULAR) ? IRREGULAR : (i64)bits;
}

__device__ __forceinline__ i64 number_at(const Column& column, i64 row) {
  i64 address = column.address + row * column.stride, dtype = column.dtype;
  switch (dtype) {
    case BOOL: case UINT8: case INT8: return key_of(load<u8>(address), dtype);
    case UINT16: case INT16: return key_of(load<u16>(address), dtype);
    case UINT32: case INT32: return key_of(load<u32>(address), dtype);
    case HALF: return key_of(from_half(load<u16>(address)), dtype);
    case FLOAT: return key_of(load<float>(address), dtype);
    case DOUBLE: return key_of(load<double>(address), dtype);
    default: return key_of(load<u64>(address), dtype);
  }
}

__device__ __forceinline__ i64 key_at(const Column& column, i64 row) {
  i64 number = number_at(column, row);
  if (!column.lookup) return number;
  return ((const i64*)column.lookup)[(u64)number < (u64)column.lookup_size ? number : column.lookup_size - 1];
}

__device__ __forceinline__ double weight_at(const Column& column, i64 row) {
  i64 address = column.address + row * column.stride;
  switch (column.dtype) {
    case HALF: return from_half(load<u16>(address));
    case FLOAT: return load<float>(address);
    case DOUBLE: return load<double>(address);
    case UINT64: return (double)load<u64>(address);
    default: return (double)key_at(column, row);
  }
}

// The key's code, or -1 if it has none.
__device__ __forceinline__ i64 code_of(const Book& book, i64 key) {
  if (book.size > book.span && key == book.ignored) return book.span;
  if (!book.listed) {
    u64 code = (u64)key - (u64)book.low;
    return code < (u64)book.span ? (i64)code : -1;
  }
  const i64* listed = (const i64*)book.listed;
  i64 low = 0;
  for (i64 left = book.span; left > 1; left -= left / 2) {
    if (listed[low + left / 2] <= key) low += left / 2;
  }
  return listed[low] == key ? low : -1;
}
