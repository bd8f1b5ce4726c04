  int n_path;
  array[n_path] int kernel_path;  // its bytes, as Stan has no text
  int n_layout;
  array[n_layout] int layout;
  int n_fields;
  vector[n_fields] fields;
