// Lets the hierarchy, compiled once, take its likelihood from any model's kernel.
#include <dlfcn.h>

#include <stan/model/model_header.hpp>

namespace hierarchy_model_namespace {

using Kernel = double (*)(const double*, double*, const int*, const double*);

inline Kernel load_kernel(const std::vector<int>& path) {
  void* library = dlopen(std::string(path.begin(), path.end()).c_str(), RTLD_NOW);
  if (!library) throw std::runtime_error(dlerror());
  return reinterpret_cast<Kernel>(dlsym(library, "log_likelihood"));
}

template <typename Theta, typename Fields>
stan::return_type_t<Theta> kernel_log_likelihood(const Theta& theta, const std::vector<int>& path,
                                                 const std::vector<int>& layout,
                                                 const Fields& fields, std::ostream*) {
  static const Kernel kernel = load_kernel(path);
  const Eigen::VectorXd point = stan::math::value_of(theta);
  stan::arena_t<Eigen::VectorXd> gradient = Eigen::VectorXd::Zero(point.size());
  const double total = kernel(point.data(), gradient.data(), layout.data(), fields.data());
  if constexpr (stan::is_var<stan::return_type_t<Theta>>::value) {
    stan::arena_t<Theta> input = theta;
    return stan::math::make_callback_var(
        total, [input, gradient](auto& result) mutable { input.adj() += result.adj() * gradient; });
  } else {
    return total;
  }
}

}  // namespace hierarchy_model_namespace
