// Gaussian-process regression over a fixed set of sites, with a Matern 5/2 kernel. See Rasmussen
// and Williams, "Gaussian Processes for Machine Learning", 2006.
#pragma once

#include <span>
#include <vector>

namespace tpusim {

/// One coordinate for each axis. Along an ordered axis it runs from 0 to 1.
using Site = std::vector<double>;

struct KernelAxis {
  /// All different coordinates of an unordered axis are 1 apart.
  bool is_ordered = true;
  /// The reciprocal of the length scale.
  double relevance = 1;
};

struct MaternKernel {
  std::vector<KernelAxis> axes;
  /// The variance that no smooth function of the axes explains, over the prior's.
  double noise = 0.01;

  [[nodiscard]] double operator()(const Site& a, const Site& b) const;
};

/// The beliefs about several functions that share a kernel, and so a variance. Each has a prior of
/// mean 0 and variance 1. The kernel and the sites must outlive this object.
class GaussianProcess {
 public:
  GaussianProcess(const MaternKernel& kernel, std::span<const Site> sites, size_t functions);

  /// Learns the value of each function at a site. Sites before `first_wanted` are not updated, and
  /// must not be used again.
  void observe(size_t site, std::span<const double> values, size_t first_wanted);

  [[nodiscard]] double mean(size_t function, size_t site) const { return means_[function][site]; }
  /// The standard deviation of a function's next observation at the site.
  [[nodiscard]] double deviation(size_t function, size_t site) const;
  /// The log of the likelihood of the observations, up to a constant.
  [[nodiscard]] double log_likelihood() const;
  /// Keeps the functions' scales as they are, for observations that are only supposed.
  void freeze_scales() { is_frozen_ = true; }

 private:
  const MaternKernel& kernel_;
  std::span<const Site> sites_;
  std::vector<std::vector<double>> means_;
  std::vector<double> variances_;
  /// The columns of the Cholesky factor of the kernel matrix, one for each observation.
  std::vector<std::vector<double>> factor_;
  /// For each function, the sum of its squared residuals over their variances.
  std::vector<double> squares_;
  double log_determinant_ = 0;
  double observations_ = 0;
  bool is_frozen_ = false;
};

/// Moves each relevance and the noise by one step, where that makes the observations more likely.
/// `values` has the functions' values for each site.
void tune_kernel(MaternKernel& kernel, std::span<const Site> sites,
                 std::span<const std::vector<double>> values);

}  // namespace tpusim
