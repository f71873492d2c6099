#include "sim/studies/sweep/optimizer/gaussian_process.h"

#include <algorithm>
#include <cmath>

namespace tpusim {
namespace {

/// Keeps the logarithm of a constant function's scale finite.
constexpr double kLeastSquares = 1e-9;

}  // namespace

double MaternKernel::operator()(const Site& a, const Site& b) const {
  double squares = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const double apart = axes[i].is_ordered || a[i] == b[i] ? a[i] - b[i] : 1;
    squares += apart * apart * axes[i].relevance * axes[i].relevance;
  }
  const double distance = std::sqrt(5 * squares);
  return (1 + distance + distance * distance / 3) * std::exp(-distance);
}

GaussianProcess::GaussianProcess(const MaternKernel& kernel, std::span<const Site> sites,
                                 size_t functions)
    : kernel_(kernel),
      sites_(sites),
      means_(functions, std::vector<double>(sites.size())),
      variances_(sites.size(), 1),
      squares_(functions, kLeastSquares) {}

void GaussianProcess::observe(size_t site, std::span<const double> values, size_t first_wanted) {
  std::vector<double> column(sites_.size());
  for (size_t at = first_wanted; at < column.size(); ++at) {
    column[at] = kernel_(sites_[site], sites_[at]);
  }
  for (const std::vector<double>& earlier : factor_) {
    const double weight = earlier[site];
    for (size_t at = first_wanted; at < column.size(); ++at) {
      column[at] -= weight * earlier[at];
    }
  }
  const double spread = std::sqrt(variances_[site] + kernel_.noise);
  for (size_t at = first_wanted; at < column.size(); ++at) {
    column[at] /= spread;
    variances_[at] = std::max(0.0, variances_[at] - column[at] * column[at]);
  }
  for (size_t function = 0; function < means_.size(); ++function) {
    std::vector<double>& means = means_[function];
    const double surprise = (values[function] - means[site]) / spread;
    for (size_t at = first_wanted; at < column.size(); ++at) {
      means[at] += surprise * column[at];
    }
    squares_[function] += is_frozen_ ? 0 : surprise * surprise;
  }
  if (!is_frozen_) {
    log_determinant_ += 2 * std::log(spread);
    ++observations_;
  }
  factor_.push_back(std::move(column));
}

double GaussianProcess::deviation(size_t function, size_t site) const {
  return std::sqrt((variances_[site] + kernel_.noise) * squares_[function] / observations_);
}

/// Each function has the scale that makes its observations most likely.
double GaussianProcess::log_likelihood() const {
  double sum = 0;
  for (const double squares : squares_) {
    sum -= (observations_ * std::log(squares / observations_) + log_determinant_) / 2;
  }
  return sum;
}

void tune_kernel(MaternKernel& kernel, std::span<const Site> sites,
                 std::span<const std::vector<double>> values) {
  const auto likelihood = [&] {
    GaussianProcess process(kernel, sites, values.front().size());
    for (size_t site = 0; site < sites.size(); ++site) {
      process.observe(site, values[site], site + 1);
    }
    return process.log_likelihood();
  };
  double best = likelihood();
  const auto tune = [&](double& parameter, double step, double least, double most) {
    const double start = parameter;
    for (const double tried : {start * step, start / step}) {
      parameter = std::clamp(tried, least, most);
      if (const double found = likelihood(); found > best) {
        best = found;
        return;
      }
    }
    parameter = start;
  };
  for (KernelAxis& axis : kernel.axes) {
    tune(axis.relevance, 1.6, 0.1, 10);
  }
  tune(kernel.noise, 3, 1e-5, 0.3);
}

}  // namespace tpusim
