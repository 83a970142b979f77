! Reads through a null pointer in a module procedure, below an internal one.
module transport
  implicit none
  real(8), pointer, volatile :: flux(:) => null()
contains
  real(8) function inflow(cell)
    integer, intent(in) :: cell
    inflow = 2 * flux(cell)
  end function

  subroutine march(cells, total)
    integer, intent(in) :: cells
    real(8), intent(inout) :: total
    integer :: cell
    do cell = 1, cells
      call add(cell)
    end do
  contains
    subroutine add(index)
      integer, intent(in) :: index
      total = total + inflow(index)
    end subroutine
  end subroutine
end module

program sweep
  use transport
  implicit none
  real(8) :: total = 0
  call march(command_argument_count() + 2, total)
  print *, total
end program
