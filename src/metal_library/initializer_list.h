// <metal_initializer_list>. clang makes one only of this class in the global `std`.

namespace std {
template <class T> class initializer_list {
  public:
    using value_type = T;

    constexpr initializer_list() = default;
    constexpr unsigned long size() const { return size_; }
    constexpr const T* begin() const { return first_; }
    constexpr const T* end() const { return first_ + size_; }

  private:
    const T* first_ = nullptr;
    unsigned long size_ = 0;
};
} // namespace std

namespace kernlet::msl::metal {
using std::initializer_list;
}
