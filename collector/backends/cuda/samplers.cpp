#include "backends/cuda/samplers.h"

#include "core/control/settings.h"

namespace hotwarp::cuda {

bool Samplers::add(CUcontext context) {
  if (!isOn(feature::kSampling)) return false;
  auto sampler = std::make_shared<PcSampler>(cupti_, driver_, spool_, modules_, filter_, kernelTime_, context, counts_);
  if (!sampler->start()) return false;
  const std::lock_guard lock(mutex_);
  samplers_[context] = std::move(sampler);
  return true;
}

void Samplers::remove(CUcontext context) {
  if (const auto sampler = of(context)) sampler->stop();
  warmUp_.forget(context);
  const std::lock_guard lock(mutex_);
  samplers_.erase(context);
}

void Samplers::removeAll() {
  for (const auto& sampler : all()) sampler->stop();
  releaseClaims();
  const std::lock_guard lock(mutex_);
  samplers_.clear();
}

void Samplers::warmUp(CUcontext context) {
  const auto sampler = of(context);
  if (!sampler) return;
  filter_.setWarmingUp(true);
  sampler->warmUp([&] { return warmUp_.run(context); });
  filter_.setWarmingUp(false);
}

std::shared_ptr<PcSampler> Samplers::of(CUcontext context) {
  const std::lock_guard lock(mutex_);
  const auto entry = samplers_.find(context);
  return entry == samplers_.end() ? nullptr : entry->second;
}

std::vector<std::shared_ptr<PcSampler>> Samplers::all() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<PcSampler>> all;
  for (const auto& [context, sampler] : samplers_) all.push_back(sampler);
  return all;
}

void Samplers::releaseClaims() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock)
    for (const auto& [context, sampler] : samplers_) sampler->releaseClaim();
}

}  // namespace hotwarp::cuda
