! Each argument ends in another kind of fault.
module ocean
  implicit none
  type basin
    integer :: depth = 3
    real(8), allocatable :: salt(:)
    real(8), pointer :: tide(:) => null()
    type(basin), pointer :: next => null()
  end type
  real(8), allocatable :: heat(:,:), wind(:,:)
contains
  subroutine mix(n)
    integer, intent(in) :: n
    integer :: i
    do i = 1, n
      heat(i,n) = heat(i,n) + wind(i,n)
    end do
  end subroutine
  subroutine warm(i, j)
    integer, intent(in) :: i, j
    heat(i,j) = 1
  end subroutine
  subroutine freshen(sea, k)
    type(basin), intent(inout) :: sea
    integer, intent(in) :: k
    sea%salt(k) = 0
  end subroutine
  subroutine ebb(sea, k)
    type(basin), intent(inout) :: sea
    integer, intent(in) :: k
    sea%tide(k) = 0
  end subroutine
  subroutine deepen(sea)
    type(basin), intent(inout) :: sea
    sea%depth = sea%next%depth
  end subroutine
  subroutine spill(level, n, k)
    integer, intent(in) :: n, k
    real(8), intent(inout) :: level(n)
    level(k) = n
  end subroutine
  subroutine weigh(total, weight)
    real(8), intent(inout) :: total
    real(8), intent(in), optional :: weight
    total = total * weight
  end subroutine
  subroutine speed(head, drag, flow)
    real(8), intent(in) :: head, drag
    real(8), intent(out) :: flow
    flow = sqrt(head) / drag
  end subroutine
  subroutine sweep(n, total)
    integer, intent(in) :: n
    real(8), intent(out) :: total
    real(8) :: work(n)
    call random_number(work)
    total = sum(work)
  end subroutine
end module

program faults
  use ocean
  implicit none
  character(16) :: mode
  type(basin) :: sea
  real(8) :: level(50), x
  integer :: one
  call get_command_argument(1, mode)
  one = command_argument_count()
  allocate(heat(0:9,20)); heat = 0; level = 0; x = one
  if (mode == 'module') call mix(4 * one)
  if (mode == 'matrix') call warm(3 * one, 500000000 * one)
  if (mode == 'component') call freshen(sea, one)
  if (mode == 'pointer') call ebb(sea, one)
  if (mode == 'link') call deepen(sea)
  if (mode == 'explicit') call spill(level, 50 * one, 500000000 * one)
  if (mode == 'optional') call weigh(x)
  if (mode == 'divide') call speed(4 * x, x - 1, level(1))
  if (mode == 'root') call speed(-4 * x, x, level(1))
  if (mode == 'automatic') call sweep(4194304 * one, x)
  print *, x, level(1), sea%depth
end program
