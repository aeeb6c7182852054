// The order of this sum follows the subgroups, so stage_flags() in pipelines.cpp lists every shader that uses it.

// Subgroups have at least 4 lanes, and workgroups at most 256.
shared float subgroup_sums[64];

// Every thread calls it, and gets the same bits.
float workgroup_sum(float value) {
  const float own = subgroupAdd(value);
  barrier();
  if (subgroupElect()) subgroup_sums[gl_SubgroupID] = own;
  barrier();
  precise float total = 0;
  for (uint subgroup = 0; subgroup < gl_NumSubgroups; ++subgroup) total += subgroup_sums[subgroup];
  return total;
}
