# For a build outside conda-forge, whose own pins give these.
c_stdlib: [sysroot]
c_stdlib_version: ["2.17"]
