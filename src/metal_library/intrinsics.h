// The library's lowest layer. These have no bodies: compiler/read/llvm/ knows them by name.

namespace __kl::intrinsic {

// Where a thread is, on an axis.
uint global_id(int axis), grid_size(int axis), group_id(int axis), group_count(int axis);
uint local_id(int axis), local_index();

// What the form of a launch fixes.
uint group_size(int axis);
/// Whether the last group has fewer threads.
bool is_partial(int axis);
/// Whether the device's own ids take the group for one row.
bool has_one_row();
bool has_tensor_cores(), is_cpu();
/// Form::Argument::number of a texture or a sampler.
uint argument_number(const void* argument);
/// The argument for one item of an array of them; null if the launch has none.
const void* element_of(const void* array, int index);

float acos(float), acosh(float), asin(float), asinh(float), atan(float), atanh(float), ceil(float);
float cos(float), cosh(float), exp(float), exp2(float), fabs(float), floor(float), log(float);
float log2(float), rint(float), rsqrt(float), sin(float), sinh(float), sqrt(float), tan(float);
float tanh(float), trunc(float), atan2(float, float), fmod(float, float), pow(float, float);
float ldexp(float, int);
/// A GPU's own approximations.
float quick_cos(float), quick_exp2(float), quick_log2(float), quick_sin(float);
float quick_divide(float, float);
/// Of floats or halves.
template <class T> T fma(T, T, T);
/// With one NaN these give the other operand.
float fmax(float, float), fmin(float, float);
/// Of integers of 32 or 64 bits.
template <class T> T least(T, T, bool is_signed);
template <class T> T most(T, T, bool is_signed);
/// `highest_bit` gives all ones for 0.
uint count_bits(uint), highest_bit(uint), reverse_bits(uint);
/// Of numbers, without a branch.
template <class T> T either(bool condition, T if_true, T if_false);
uint shuffled_or_zero(bool is_active, uint shuffled);

// `flags` are mem_flags.
void group_barrier(int flags), lane_barrier(int flags), fence();

// Each gives the old value. T is uint or ulong. A uchar has the first three.
template <class T> T atomic_load(const volatile void* object, T);
template <class T> T atomic_and(const volatile void* object, T value);
template <class T> T atomic_or(const volatile void* object, T value);
template <class T> T atomic_xor(const volatile void* object, T value);
template <class T> T atomic_store(const volatile void* object, T value);
template <class T> T atomic_exchange(const volatile void* object, T value);
template <class T> T atomic_compare(const volatile void* object, T value, T expected);
template <class T> T atomic_min(const volatile void* object, T value);
template <class T> T atomic_max(const volatile void* object, T value);
template <class T> T atomic_signed_min(const volatile void* object, T value);
template <class T> T atomic_signed_max(const volatile void* object, T value);
template <class T> T atomic_add(const volatile void* object, T value);
/// Whether that one takes a float.
bool adds_floats(const volatile void* object);

// Among the active lanes of a SIMD group, in the device's order. T is uint, ulong or float.
uint ballot(bool vote), shuffle(uint value, uint lane);
template <class T> T reduce_sum(T);
template <class T> T reduce_product(T);
template <class T> T reduce_min(T);
template <class T> T reduce_max(T);
template <class T> T reduce_and(T);
template <class T> T reduce_or(T);
template <class T> T reduce_xor(T);
/// Of the lanes before each.
template <class T> T scan_sum(T);
template <class T> T scan_product(T);

// For tensor cores, each with a lane's two elements of some 8 x 8 matrices.
template <class T> void note_transposed(T a0, T a1, T transposed0, T transposed1);
template <class A, class B> bool can_multiply(A a0, A a1, B b0, B b1);
/// a * b + c.
template <class A, class B>
float multiply_tiles(A a0, A a1, B b0, B b1, float c0, float c1, float* second);

// For a group's tiles, whose sides are multiples of 16. `number` is a `tile_number`.
/// Comes before the others.
template <int Simdgroups> void in_team();
/// The thread's elements, and its own columns or else 0.
int tile_share(int rows, int columns), tile_columns(int rows, int columns);
/// Whether the thread only repeats another's.
bool is_spare(int rows, int columns);
bool share_slots(int rows, int columns, int other_rows, int other_columns, int axis);
/// The element's row times 1024, plus its column.
int tile_place(int rows, int columns, int element);
// These put tiles on a stack, and take them off it.
void give_tile(const void*share, int number, int rows, int columns), take_tile(void*share);
/// The sizes, strides and offsets are those of the tensor's rows, and then of its columns.
void move_tile(const void* data, bool stores, int number, int use, int rows, int columns,
               bool turned, int, int, int, int, int, int);
void multiply_given(int number, bool turns_left, bool turns_right, bool is_relaxed);
void fold_given(int kept_axis, int operation);

// What the compiler knows of a number.
int upper_bound(int);
bool is_zero(int);
/// Refuses the kernel unless that is true.
void insist(bool, const char* reason);

/// Of the first level.
uint texture_size(const void* texture, int axis);
/// `z` may be a layer or a face. T is float, int or uint.
template <class T>
T read_texel(const void* texture, uint x, uint y, uint z, uint level, T* g, T* b, T* a);
template <class T>
void write_texel(const void* texture, uint x, uint y, uint z, uint level, T r, T g, T b, T a);

/// Tells the checker that this thread returns early.
void leave();
void require(bool condition, const char* text);
/// A line is its format and its arguments, of which each is a string or some lanes.
void put_string(const char*), end_argument(), print();
template <class T> void put_lane(T);

} // namespace __kl::intrinsic

namespace __kl {
KERNLET_INLINE constexpr void leave() { compiling() ? void() : intrinsic::leave(); }
} // namespace __kl
