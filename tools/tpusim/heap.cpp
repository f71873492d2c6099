// The program's heap is mimalloc's, which replaces malloc by being linked. Page faults would take
// most of a short run's time, so the start of the heap is put on transparent huge pages.
#include <mimalloc.h>
#include <sys/mman.h>

#include <memory>

namespace {

void use_huge_pages(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  constexpr size_t kBytes = size_t{256} << 20;
  // mimalloc wants its segments aligned to their size, which is at most this.
  constexpr size_t kAlignment = size_t{64} << 20;
  size_t mapped = kBytes + kAlignment;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) {
    std::align(kAlignment, kBytes, start, mapped);
    madvise(start, kBytes, MADV_HUGEPAGE);
    mi_manage_os_memory(start, kBytes, /*is_committed=*/true, /*is_large=*/false, /*is_zero=*/true,
                        /*numa_node=*/-1);
  }
}

// This runs before the constructors of shared libraries, of which SystemC's clear 3 MB of heap.
[[gnu::section(".preinit_array"), gnu::used]] constinit auto* const kUseHugePages = &use_huge_pages;

}  // namespace
