#include "retrieval/index/landmarks.h"

#include <cmath>
#include <numeric>

namespace contextd {

std::vector<float> Landmarks::Profile(const Vector& vector) const {
  std::vector<float> profile;
  profile.reserve(spheres.size());
  for (const Vector& sphere : spheres)
    profile.push_back(sphere.size() == vector.size() ? Similarity(vector, sphere) : 0);
  const float mean = std::accumulate(profile.begin(), profile.end(), 0.0F) / static_cast<float>(profile.size());
  for (float& value : profile) value -= mean;
  const float length = std::sqrt(std::inner_product(profile.begin(), profile.end(), profile.begin(), 0.0F));
  for (float& value : profile) value = length > 0 ? value / length : 0;
  return profile;
}

}  // namespace contextd
