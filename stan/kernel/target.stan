  target += kernel_log_likelihood(theta, kernel_path, layout, fields);
