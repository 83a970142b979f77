! Each rank steps its strip of a coast. The last rank's strip is longer than the array for it.
program tides
  use mpi
  implicit none
  integer, parameter :: points = 1002
  integer :: rank, ranks, last, step, status
  real, allocatable :: depth(:)
  real :: highest

  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, status)
  allocate (depth(points/ranks), source=1.0)
  last = points/ranks
  if (rank == ranks - 1) last = points - rank*last
  do step = 1, 20
    depth = depth*1.01
    if (step == 6) call add_river(depth, last)
    call MPI_Allreduce(maxval(depth), highest, 1, MPI_REAL, MPI_MAX, MPI_COMM_WORLD, status)
    if (rank == 0) print '(a, i3, a, f8.4)', 'step', step, '  highest', highest
  end do
  call MPI_Finalize(status)

contains

  subroutine add_river(depth, mouth)
    real, intent(inout) :: depth(:)
    integer, intent(in) :: mouth
    depth(mouth) = depth(mouth) + 0.5
  end subroutine
end program
