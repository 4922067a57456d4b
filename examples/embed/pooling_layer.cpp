// A pooling layer in the style of an old Caffe, in C++98, whose loops are calls to libpypool.
//
//     c++ pooling_layer.cpp $(pypool-config --cflags --libs) && ./a.out
#include <pypool.h>

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <vector>

using std::vector;

// Stands in for the host's own class.
template <typename Dtype>
struct Blob {
  Blob() { Reshape(0, 0, 0, 0); }
  void Reshape(int n, int c, int h, int w) {
    num = n, channels = c, height = h, width = w;
    data.resize(static_cast<size_t>(n) * c * h * w);
    diff.resize(data.size());
  }
  int num, channels, height, width;
  vector<Dtype> data, diff;
};

struct PoolingParameter {
  enum PoolMethod { MAX, AVE } pool;
  int kernel_size, stride, pad;
};

inline int DtypeOf(float) { return PYPOOL_FLOAT32; }
inline int DtypeOf(double) { return PYPOOL_FLOAT64; }

inline void Check(int status) {
  if (status != PYPOOL_OK) throw std::runtime_error(pypool_last_error());
}

template <typename T>
T* Start(vector<T>& cells) {
  return cells.empty() ? NULL : &cells[0];
}

// As in Caffe, a second top of MAX receives the mask, in the data's type.
template <typename Dtype>
class PoolingLayer {
 public:
  typedef vector<Blob<Dtype>*> Blobs;

  explicit PoolingLayer(const PoolingParameter& param) : param_(param), plan_(NULL) {}
  ~PoolingLayer() { pypool_plan_destroy(plan_); }

  void Reshape(const Blobs& bottom, const Blobs& top) {
    const Blob<Dtype>& x = *bottom[0];
    pypool_params params;
    Check(pypool_params_init(&params, sizeof params));
    params.dtype = DtypeOf(Dtype());
    params.size_rule = PYPOOL_CAFFE;
    params.outer = static_cast<int64_t>(x.num) * x.channels;
    params.input_shape[0] = x.height;
    params.input_shape[1] = x.width;
    for (int axis = 0; axis < 2; ++axis) {
      params.kernel[axis] = param_.kernel_size;
      params.stride[axis] = param_.stride;
      params.pad_before[axis] = params.pad_after[axis] = param_.pad;
    }
    if (param_.pool == PoolingParameter::AVE) {
      params.operation = PYPOOL_AVERAGE;
      params.count_include_pad = 1;
    } else {
      params.operation = PYPOOL_MAX;
      params.nan_policy = PYPOOL_NAN_LEGACY;
      params.mask = PYPOOL_COMPACT_MASK;
    }
    if (top.size() > 1) {
      params.mask = PYPOOL_EXPOSED_MASK;
      params.mask_dtype = params.dtype;
    }
    pypool_plan_destroy(plan_);
    Check(pypool_plan_create(&params, &plan_));

    int64_t shape[2];
    size_t mask_bytes;
    Check(pypool_output_shape(plan_, shape));
    Check(pypool_mask_bytes(plan_, &mask_bytes));
    for (size_t i = 0; i < top.size(); ++i) {
      top[i]->Reshape(x.num, x.channels, static_cast<int>(shape[0]), static_cast<int>(shape[1]));
    }
    max_idx_.resize(top.size() > 1 ? 0 : mask_bytes);
  }

  void Forward_cpu(const Blobs& bottom, const Blobs& top) {
    Check(pypool_forward(plan_, Start(bottom[0]->data), Start(top[0]->data), Mask(top)));
  }

  void Backward_cpu(const Blobs& top, const vector<bool>& propagate_down, const Blobs& bottom) {
    if (!propagate_down[0]) return;
    Check(pypool_backward(plan_, Start(top[0]->diff), Mask(top), NULL, NULL,
                          Start(bottom[0]->diff)));
  }

 private:
  PoolingLayer(const PoolingLayer&);
  PoolingLayer& operator=(const PoolingLayer&);

  void* Mask(const Blobs& top) {
    if (top.size() > 1) return Start(top[1]->data);
    return Start(max_idx_);
  }

  PoolingParameter param_;
  pypool_plan* plan_;
  vector<unsigned char> max_idx_;
};

template <typename Dtype, size_t count>
bool Holds(const vector<Dtype>& cells, const double (&expected)[count]) {
  return cells.size() == count && std::equal(cells.begin(), cells.end(), expected);
}

// 2x2 windows of stride 2 on a 3x3 image: Caffe rounds up, so the last ones overhang.
template <typename Dtype>
bool Works(PoolingParameter::PoolMethod method, size_t tops) {
  static const double image[] = {1, 9, 2, 3, 7, 4, 8, 6, 5};
  static const double maxima[] = {9, 4, 8, 5}, winners[] = {1, 5, 6, 8}, means[] = {5, 3, 7, 5};
  static const double max_diff[] = {0, 4, 0, 0, 0, 4, 4, 0, 4};
  static const double ave_diff[] = {1, 1, 2, 1, 1, 2, 2, 2, 4};

  Blob<Dtype> x, y, mask;
  x.Reshape(1, 1, 3, 3);
  std::copy(image, image + 9, x.data.begin());
  vector<Blob<Dtype>*> bottom(1, &x), top(1, &y);
  top.resize(tops, &mask);

  const PoolingParameter param = {method, 2, 2, 0};
  PoolingLayer<Dtype> layer(param);
  layer.Reshape(bottom, top);
  layer.Forward_cpu(bottom, top);
  std::fill(y.diff.begin(), y.diff.end(), Dtype(4));
  layer.Backward_cpu(top, vector<bool>(1, true), bottom);

  if (method == PoolingParameter::AVE) return Holds(y.data, means) && Holds(x.diff, ave_diff);
  return Holds(y.data, maxima) && Holds(x.diff, max_diff) &&
         (tops == 1 || Holds(mask.data, winners));
}

int main() {
  const bool right = Works<float>(PoolingParameter::MAX, 1) &&
                     Works<float>(PoolingParameter::MAX, 2) &&
                     Works<double>(PoolingParameter::AVE, 1);
  std::cout << (right ? "ok: MAX, MAX with a second top, and AVE" : "wrong result") << std::endl;
  return right ? 0 : 1;
}
