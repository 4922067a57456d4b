! Max pooling of a column-major (W, H, C, N) array, forward and backward, without a copy.
!
!     gfortran "$(pypool-config --fortran-module)" pool.f90 $(pypool-config --libs) && ./a.out
program pool
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use pypool
  implicit none
  integer, parameter :: width = 6, height = 4, channels = 3, batch = 2
  real(c_float) :: x(width, height, channels, batch), dx(width, height, channels, batch)
  real(c_float), allocatable :: y(:, :, :, :)
  integer(c_int32_t), allocatable :: mask(:, :, :, :)
  integer(c_int64_t) :: outputs(2)
  type(pypool_params) :: params
  type(c_ptr) :: plan

  call random_number(x)

  ! The per-axis fields begin with the slowest axis: the height, then the width.
  call check(pypool_params_init(params, c_sizeof(params)))
  params%operation = PYPOOL_MAX
  params%mask = PYPOOL_EXPOSED_MASK
  params%outer = channels * batch
  params%input_shape(1:2) = [height, width]
  params%kernel(1:2) = [2, 3]
  call check(pypool_plan_create(params, plan))
  call check(pypool_output_shape(plan, outputs))
  allocate (y(outputs(2), outputs(1), channels, batch))
  allocate (mask(outputs(2), outputs(1), channels, batch))

  call check(pypool_forward(plan, x, y, mask))
  call check(pypool_backward(plan, dy=y, mask=mask, dx=dx))
  call pypool_plan_destroy(plan)

  call compare_with_intrinsics()
  print '(3a)', "ok: with ", pypool_instruction_set(), " kernels"

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status == PYPOOL_OK) return
    write (error_unit, '(3a)') pypool_status_message(status), ": ", pypool_last_error()
    error stop
  end subroutine

  subroutine compare_with_intrinsics()
    real(c_float) :: expected_dx(width, height, channels, batch)
    integer :: i, j, c, n, at(2)
    expected_dx = 0
    do n = 1, batch
      do c = 1, channels
        do j = 1, height / 2
          do i = 1, width / 3
            at = maxloc(x(3 * i - 2:3 * i, 2 * j - 1:2 * j, c, n)) + [3 * i - 3, 2 * j - 2]
            if (y(i, j, c, n) /= x(at(1), at(2), c, n)) error stop "wrong y"
            if (mask(i, j, c, n) /= (at(2) - 1) * width + at(1) - 1) error stop "wrong mask"
            expected_dx(at(1), at(2), c, n) = y(i, j, c, n)
          end do
        end do
      end do
    end do
    if (any(dx /= expected_dx)) error stop "wrong dx"
  end subroutine

end program
