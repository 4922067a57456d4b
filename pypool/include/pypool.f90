! pypool's C interface for Fortran. Compile this file with your program; pypool.h is the reference.
!
! A column-major x(W, H, C, N) lies in memory as C's (N, C, H, W), so it needs no copy: set
! outer = C * N and the per-axis fields in the order (H, W). Exposed masks count from 0. Leave out
! an optional argument where C would pass NULL. A `where` has one byte for each cell, which a default
! logical does not, so convert one with logical(where, c_bool).
module pypool
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_f_pointer, c_int, &
                                         c_int32_t, c_int64_t, c_ptr, c_size_t
  implicit none
  private :: c_bool, c_char, c_double, c_f_pointer, c_int, c_int32_t, c_int64_t, c_ptr, c_size_t
  private :: copy

  enum, bind(c)
    enumerator :: PYPOOL_OK = 0, PYPOOL_NULL_POINTER, PYPOOL_BAD_PARAMETER, PYPOOL_BAD_TYPE
    enumerator :: PYPOOL_TOO_LARGE, PYPOOL_BAD_BUFFER, PYPOOL_BAD_MASK, PYPOOL_BAD_INPUT
    enumerator :: PYPOOL_WRONG_PLAN, PYPOOL_NO_MEMORY

    enumerator :: PYPOOL_MAX = 1, PYPOOL_MIN, PYPOOL_AVERAGE, PYPOOL_LP, PYPOOL_STOCHASTIC
    enumerator :: PYPOOL_STOCHASTIC_INFERENCE, PYPOOL_MAX_ALL_TIES
    enumerator :: PYPOOL_ELTWISE_SUM, PYPOOL_ELTWISE_PROD, PYPOOL_ELTWISE_MAX, PYPOOL_SUM
    enumerator :: PYPOOL_COUNT, PYPOOL_VARIANCE, PYPOOL_DEVIATION, PYPOOL_QUANTILE, PYPOOL_MODE

    enumerator :: PYPOOL_DEFAULT_DTYPE = 0, PYPOOL_BOOL, PYPOOL_INT8, PYPOOL_UINT8, PYPOOL_INT16
    enumerator :: PYPOOL_UINT16, PYPOOL_INT32, PYPOOL_UINT32, PYPOOL_INT64, PYPOOL_UINT64
    enumerator :: PYPOOL_FLOAT16, PYPOOL_BFLOAT16, PYPOOL_FLOAT32, PYPOOL_FLOAT64

    enumerator :: PYPOOL_FLOOR = 0, PYPOOL_CEIL, PYPOOL_SAME, PYPOOL_SAME_LOWER, PYPOOL_ADAPTIVE
    enumerator :: PYPOOL_GLOBAL, PYPOOL_CAFFE, PYPOOL_PADDLE, PYPOOL_CAUSAL

    enumerator :: PYPOOL_PAD_ABSENT = 0, PYPOOL_PAD_CONSTANT, PYPOOL_PAD_EDGE, PYPOOL_PAD_REFLECT
    enumerator :: PYPOOL_PAD_SYMMETRIC, PYPOOL_PAD_WRAP

    enumerator :: PYPOOL_LINEAR = 0, PYPOOL_MIDPOINT, PYPOOL_LOWER, PYPOOL_HIGHER, PYPOOL_NEAREST

    enumerator :: PYPOOL_SMALLEST = 0, PYPOOL_FIRST

    enumerator :: PYPOOL_NO_MASK = 0, PYPOOL_COMPACT_MASK, PYPOOL_EXPOSED_MASK

    enumerator :: PYPOOL_NAN_PROPAGATE = 0, PYPOOL_NAN_OMIT, PYPOOL_NAN_LEGACY
  end enum

  type, bind(c) :: pypool_params
    integer(c_int32_t) :: struct_size, operation, dtype, output_dtype, mask, mask_dtype
    integer(c_int32_t) :: size_rule, nan_policy, count_include_pad, rank
    integer(c_int64_t) :: outer, inner, input_shape(3), kernel(3), stride(3), dilation(3)
    integer(c_int64_t) :: pad_before(3), pad_after(3), output_size(3), inputs
    real(c_double) :: divisor, p, dx_keep, dx_scale
    integer(c_int32_t) :: pad_mode(3), takes_where, method, ties
    integer(c_int64_t) :: min_count, ddof
    real(c_double) :: q
    type(c_ptr) :: nodata, fill, pad_value, footprint, kernel_weights(3)
    integer(c_int64_t) :: weights_dtype
    integer(c_int64_t) :: ranges(3)
  end type

  ! Each holds the c_loc of an array of integer(c_int64_t).
  type, bind(c) :: pypool_ranges
    type(c_ptr) :: starts, stops
  end type

  type, bind(c) :: pypool_roi_params
    integer(c_int32_t) :: struct_size, operation, dtype, channels_last, nan_policy, aligned
    integer(c_int64_t) :: sampling_ratio, images, channels, height, width
    integer(c_int64_t) :: output_height, output_width
    real(c_double) :: spatial_scale
  end type

  interface
    integer(c_int) function pypool_params_init(params, struct_size) bind(c)
      import
      type(pypool_params), intent(out) :: params
      integer(c_size_t), value :: struct_size
    end function

    integer(c_int) function pypool_plan_create(params, plan) bind(c)
      import
      type(pypool_params), intent(in) :: params
      type(c_ptr), intent(out) :: plan
    end function

    subroutine pypool_plan_destroy(plan) bind(c)
      import
      type(c_ptr), value :: plan
    end subroutine

    integer(c_int) function pypool_output_shape(plan, shape) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), intent(out) :: shape(*)
    end function

    integer(c_int) function pypool_output_bytes(plan, bytes) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: bytes
    end function

    integer(c_int) function pypool_output_dtype(plan, dtype) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int32_t), intent(out) :: dtype
    end function

    integer(c_int) function pypool_mask_bytes(plan, bytes) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: bytes
    end function

    integer(c_int) function pypool_mask_dtype(plan, dtype) bind(c)
      import
      type(c_ptr), value :: plan
      integer(c_int32_t), intent(out) :: dtype
    end function

    integer(c_int) function pypool_forward(plan, x, y, mask) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: x(*)
      type(*) :: y(*)
      type(*), optional :: mask(*)
    end function

    integer(c_int) function pypool_stochastic_forward(plan, x, y, mask, key) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: x(*)
      type(*) :: y(*)
      type(*), optional :: mask(*)
      integer(c_int64_t), value :: key
    end function

    integer(c_int) function pypool_backward(plan, dy, mask, x, y, dx) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: dy(*)
      type(*), intent(in), optional :: mask(*), x(*), y(*)
      type(*) :: dx(*)
    end function

    integer(c_int) function pypool_forward_where(plan, x, where, y, mask) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: x(*)
      logical(c_bool), intent(in) :: where(*)
      type(*) :: y(*)
      type(*), optional :: mask(*)
    end function

    integer(c_int) function pypool_backward_where(plan, dy, mask, x, where, dx) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: dy(*)
      type(*), intent(in), optional :: mask(*), x(*)
      logical(c_bool), intent(in), optional :: where(*)
      type(*) :: dx(*)
    end function

    integer(c_int) function pypool_forward_weighted(plan, x, where, weights, y) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: x(*), weights(*)
      logical(c_bool), intent(in), optional :: where(*)
      type(*) :: y(*)
    end function

    integer(c_int) function pypool_backward_weighted(plan, dy, x, where, weights, dx) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: dy(*), weights(*)
      type(*), intent(in), optional :: x(*)
      logical(c_bool), intent(in), optional :: where(*)
      type(*) :: dx(*)
    end function

    ! Bounds count from 0, and each stop lies one past its range's last cell.
    integer(c_int) function pypool_forward_ranges(plan, ranges, x, where, weights, y, mask) bind(c)
      import
      type(c_ptr), value :: plan
      type(pypool_ranges), intent(in) :: ranges(*)
      type(*), intent(in) :: x(*)
      logical(c_bool), intent(in), optional :: where(*)
      type(*), intent(in), optional :: weights(*)
      type(*) :: y(*)
      type(*), optional :: mask(*)
    end function

    integer(c_int) function pypool_backward_ranges(plan, ranges, dy, mask, x, where, weights, dx) &
        bind(c)
      import
      type(c_ptr), value :: plan
      type(pypool_ranges), intent(in) :: ranges(*)
      type(*), intent(in) :: dy(*)
      type(*), intent(in), optional :: mask(*), x(*), weights(*)
      logical(c_bool), intent(in), optional :: where(*)
      type(*) :: dx(*)
    end function

    integer(c_int) function pypool_unpool(plan, y, mask, x) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: y(*), mask(*)
      type(*) :: x(*)
    end function

    integer(c_int) function pypool_unpool_backward(plan, dx, mask, dy) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: dx(*), mask(*)
      type(*) :: dy(*)
    end function

    ! xs and dxs hold the c_loc of each array.
    integer(c_int) function pypool_eltwise_forward(plan, xs, coeffs, y, mask) bind(c)
      import
      type(c_ptr), value :: plan
      type(c_ptr), intent(in) :: xs(*)
      real(c_double), intent(in), optional :: coeffs(*)
      type(*) :: y(*)
      type(*), optional :: mask(*)
    end function

    ! dxs has no intent(in), from which a compiler could conclude that its arrays stay unchanged.
    integer(c_int) function pypool_eltwise_backward(plan, dy, mask, xs, coeffs, dxs) bind(c)
      import
      type(c_ptr), value :: plan
      type(*), intent(in) :: dy(*)
      type(*), intent(in), optional :: mask(*)
      type(c_ptr), intent(in), optional :: xs(*)
      real(c_double), intent(in), optional :: coeffs(*)
      type(c_ptr) :: dxs(*)
    end function

    integer(c_int) function pypool_roi_params_init(params, struct_size) bind(c)
      import
      type(pypool_roi_params), intent(out) :: params
      integer(c_size_t), value :: struct_size
    end function

    integer(c_int) function pypool_roi_forward(params, boxes, count, x, y, mask) bind(c)
      import
      type(pypool_roi_params), intent(in) :: params
      real(c_double), intent(in) :: boxes(5, *)
      integer(c_int64_t), value :: count
      type(*), intent(in) :: x(*)
      type(*) :: y(*)
      integer(c_int32_t), optional :: mask(*)
    end function

    integer(c_int) function pypool_roi_backward(params, boxes, count, dy, mask, dx) bind(c)
      import
      type(pypool_roi_params), intent(in) :: params
      real(c_double), intent(in) :: boxes(5, *)
      integer(c_int64_t), value :: count
      type(*), intent(in) :: dy(*)
      integer(c_int32_t), intent(in), optional :: mask(*)
      type(*) :: dx(*)
    end function

    integer(c_int) function pypool_version() bind(c)
      import
    end function

    integer(c_int) function pypool_set_num_threads(count) bind(c)
      import
      integer(c_int), value :: count
    end function

    integer(c_int) function pypool_get_num_threads() bind(c)
      import
    end function
  end interface

contains

  function pypool_status_message(status) result(text)
    integer(c_int), intent(in) :: status
    character(:), allocatable :: text
    interface
      type(c_ptr) function message(status) bind(c, name="pypool_status_message")
        import
        integer(c_int), value :: status
      end function
    end interface
    call copy(message(status), text)
  end function

  function pypool_last_error() result(text)
    character(:), allocatable :: text
    interface
      type(c_ptr) function last_error() bind(c, name="pypool_last_error")
        import
      end function
    end interface
    call copy(last_error(), text)
  end function

  function pypool_instruction_set() result(text)
    character(:), allocatable :: text
    interface
      type(c_ptr) function instruction_set() bind(c, name="pypool_instruction_set")
        import
      end function
    end interface
    call copy(instruction_set(), text)
  end function

  subroutine copy(string, text)
    type(c_ptr), intent(in) :: string
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function strlen(string) bind(c)
        import
        type(c_ptr), value :: string
      end function
    end interface
    call c_f_pointer(string, letters, [strlen(string)])
    text = transfer(letters, repeat(" ", size(letters)))
  end subroutine

end module
