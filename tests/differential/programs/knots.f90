! Each of three ranks first receives from the next.
program knots
  use mpi
  implicit none
  integer :: rank, error
  real(8) :: halo
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Recv(halo, 1, MPI_REAL8, mod(rank + 1, 3), 60 + rank, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Finalize(error)
end program
