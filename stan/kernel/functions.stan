  // Defined in bridge.hpp, which calls the model's compiled kernel.
  real kernel_log_likelihood(vector theta, data array[] int kernel_path, data array[] int layout,
                             data vector fields);
