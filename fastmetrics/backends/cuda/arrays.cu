// Work on whole arrays that CuPy lacks, or does wrong.

__global__ void add_rows(double* out, const i64* index, const double* values, const double* scale,
                         i64 rows, i64 resamples) {
  for (i64 item = first_item(); item < rows * resamples; item += item_stride()) {
    const i64 row = item / resamples;
    if (index[row] >= 0) atomicAdd(out + index[row] * resamples + item % resamples, scale[row] * values[item]);
  }
}

__global__ void largest_leads(const float* centred, const float* inverse, i64 models, i64 resamples,
                              float* out) {
  for (i64 item = first_item(); item < models * resamples; item += item_stride()) {
    const float *scales = inverse + item / resamples * models, *rivals = centred + item % resamples;
    const float own = centred[item];
    float largest = 0;
#pragma unroll 8
    for (i64 rival = 0; rival < models; ++rival) {
      largest = larger(largest, (rivals[rival * resamples] - own) * scales[rival]);
    }
    out[item] = largest;
  }
}

__global__ void widen_singles(const Single* values, i64 size, double* out) {
  for (i64 item = first_item(); item < size; item += item_stride()) out[item] = as_double(values[item]);
}
