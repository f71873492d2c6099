// Programs written by hand, and ways to spoil them.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace tpusim {

/// The comments number the lines that the tests expect in messages.
inline constexpr const char* kDoubleBuffered = R"(format 1
chip tpu-v3
tensor a bytes=64 KiB given
tensor c bytes=4 KiB
kernel sum                                                    # 5
  input a
  output c
  buffer tile slots=2 bytes=8 KiB
  buffer sums bytes=4 KiB
  semaphore free tokens=2                                     # 10
  repeat k to=16
    acquire free
    load from=a + 4096*k to=tile[k] bytes=4096 after=free
    multiply m=16 n=128 k=128 reads=tile[k] writes=sums after=load
    release free after=matrix                                 # 15
  end
  store from=sums to=c bytes=4096 after=matrix
end
launch first
  core sum a=a c=c                                            # 20
end
)";

inline constexpr const char* kAllReduce = R"(format 1
chip tpu-v4
tensor x bytes=1 MiB given
collective sum writes=x for=send
  ring                                                        # 5
    step link=0 bytes=1 MiB load=1.5 hops=2
end
kernel send
  collective c
  start c                                                     # 10
end
kernel receive
  collective c
  await c
end                                                           # 15
launch send
  core send c=sum
end
launch receive part_of=send after=none
  core receive c=sum                                          # 20
end
)";

/// `text` with its first `old` replaced.
inline std::string edited(std::string text, std::string_view old, std::string_view with) {
  const size_t at = text.find(old);
  if (at == std::string::npos) {
    throw std::logic_error("the program has no " + std::string(old));
  }
  return text.replace(at, old.size(), with);
}

}  // namespace tpusim
