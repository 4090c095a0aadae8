// The stand-in's memory. Each allocation is full of NaN, and ends at a page that cannot be touched.

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <vector>

class Memory {
    // The most that a kernel may count on.
    static constexpr size_t ALIGNMENT = 16;
    // Mapping is slow, so a smaller region is used again.
    static constexpr size_t MOST_KEPT = 4 << 20;
    const size_t page = sysconf(_SC_PAGESIZE);

    // By address, the bytes that were asked for.
    std::map<char *, size_t> live;
    // By their size, the ends of the regions that are free.
    std::map<size_t, std::vector<char *>> kept;

    static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

  public:
    size_t used = 0;

    char *allocate(size_t bytes) {
        size_t padded = round_up(bytes, ALIGNMENT), region = round_up(bytes, page);
        std::vector<char *> &free = kept[region];
        if (free.empty()) {
            void *start = mmap(nullptr, region + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (start == MAP_FAILED || mprotect((char *)start + region, page, PROT_NONE)) return nullptr;
            free.push_back((char *)start + region);
        }
        char *address = free.back() - padded;
        free.pop_back();
        memset(address, 0xff, padded);
        live[address] = bytes;
        used += bytes;
        return address;
    }

    // False if it was never allocated, or if something was written just past its end.
    bool release(char *address) {
        auto found = live.find(address);
        if (found == live.end()) return false;
        size_t bytes = found->second, padded = round_up(bytes, ALIGNMENT), region = round_up(bytes, page);
        bool is_intact = true;
        for (size_t at = bytes; at < padded; at++) is_intact &= address[at] == (char)0xff;
        live.erase(found);
        used -= bytes;
        if (region > MOST_KEPT) {
            munmap(address + padded - region, region + page);
        } else {
            memset(address, 0xff, padded);
            kept[region].push_back(address + padded);
        }
        return is_intact;
    }

    bool holds(const char *address, size_t bytes) const {
        auto after = live.upper_bound((char *)address);
        if (after == live.begin()) return false;
        --after;
        return address + bytes <= after->first + after->second;
    }
};
