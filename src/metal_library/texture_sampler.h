// Metal's sampler, and the options of its sampling functions.

namespace metal {

enum class access { sample, read, write, read_write };
enum class component { x, y, z, w };

enum class coord { normalized, pixel };
enum class filter { nearest, linear };
enum class mag_filter { nearest, linear };
enum class min_filter { nearest, linear };
enum class mip_filter { nearest, linear, none };
// The first four are those of kernlet::Address.
enum class address { clamp_to_edge, repeat, mirrored_repeat, clamp_to_zero, clamp_to_border };
enum class s_address { clamp_to_edge, repeat, mirrored_repeat, clamp_to_zero, clamp_to_border };
enum class t_address { clamp_to_edge, repeat, mirrored_repeat, clamp_to_zero, clamp_to_border };
enum class r_address { clamp_to_edge, repeat, mirrored_repeat, clamp_to_zero, clamp_to_border };
enum class border_color { transparent_black, opaque_black, opaque_white };

struct lod_clamp {
    constexpr lod_clamp(float min, float max) : min(min), max(max) {}
    float min, max;
};

/// Accepted, but filtering stays isotropic.
struct max_anisotropy {
    constexpr explicit max_anisotropy(int) {}
};

struct level {
    constexpr explicit level(float lod) : lod(lod) {}
    float lod;
};

struct bias {
    constexpr explicit bias(float value) : value(value) {}
    float value;
};

struct min_lod_clamp {
    constexpr explicit min_lod_clamp(float lod) : lod(lod) {}
    float lod;
};

struct gradient2d {
    gradient2d(float2 x, float2 y) : dPdx(x), dPdy(y) {}
    float2 dPdx, dPdy;
};

struct gradient3d {
    gradient3d(float3 x, float3 y) : dPdx(x), dPdy(y) {}
    float3 dPdx, dPdy;
};

using gradientcube = gradient3d;

struct sampler {
    template <class... Options> constexpr explicit sampler(Options... options) {
        (set(options), ...);
    }
    constexpr sampler() = default;
    /// One that the host passed. Its number is a kernlet::Filter, and above that a
    /// kernlet::Address for each axis.
    static KERNLET_INLINE sampler __of(const void* argument) {
        const uint number = __kl::intrinsic::argument_number(argument);
        return sampler(filter(number % 256), mip_filter(number % 256), s_address(number >> 8 & 255),
                       t_address(number >> 16 & 255), r_address(number >> 24));
    }
    using __tag = void;

    bool __pixels = false;
    bool __magnify_linearly = false;
    bool __minify_linearly = false;
    mip_filter __mips = mip_filter::none;
    address __s = address::clamp_to_edge;
    address __t = address::clamp_to_edge;
    address __r = address::clamp_to_edge;
    border_color __border = border_color::transparent_black;
    lod_clamp __lods{0, 1000};

  private:
    constexpr void set(coord option) { __pixels = option == coord::pixel; }
    constexpr void set(mag_filter option) { __magnify_linearly = option == mag_filter::linear; }
    constexpr void set(min_filter option) { __minify_linearly = option == min_filter::linear; }
    constexpr void set(filter option) {
        __magnify_linearly = __minify_linearly = option == filter::linear;
    }
    constexpr void set(mip_filter option) { __mips = option; }
    constexpr void set(address option) { __s = __t = __r = option; }
    constexpr void set(s_address option) { __s = address(option); }
    constexpr void set(t_address option) { __t = address(option); }
    constexpr void set(r_address option) { __r = address(option); }
    constexpr void set(border_color option) { __border = option; }
    constexpr void set(lod_clamp option) { __lods = option; }
    constexpr void set(max_anisotropy) {}
};

} // namespace metal
