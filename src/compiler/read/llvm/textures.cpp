// The intrinsics on textures. The library filters, since its samplers have more options than a
// device's. So a cube is its six layers here.

#include <fmt/format.h>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

class Image {
  public:
    Image(Importer& self, Region& region)
        : self_(self), draft_(self.draft), module_(self.module), name_(region.name),
          binding_(region.binding), type_(self.program.bindings[region.binding].texture) {
        const auto dimension = type_.dimension;
        const bool has_layers =
            dimension == TextureDimension::d2_array || dimension == TextureDimension::cube;
        axes_ = dimension == TextureDimension::d1 ? 1 : dimension == TextureDimension::d2 ? 2 : 3;
        channel_ =
            type_.sample == TextureType::Sample::floating
                ? draft_.single
                : module_.type(OpTypeInt,
                               {literal(32), literal(type_.sample == TextureType::Sample::sint)});
        const Id image = module_.type(OpTypeImage, {channel_,
                                                    literal(has_layers        ? Dim2D
                                                            : type_.is_buffer ? DimBuffer
                                                                              : Dim(axes_ - 1)),
                                                    literal(0), literal(has_layers), literal(0),
                                                    literal(type_.storage ? 2 : 1),
                                                    literal(ImageFormatUnknown)});
        if (region.variable == 0) {
            region.variable = module_.add_variable(StorageClassUniformConstant, image);
            module_.decorate(region.variable, DecorationDescriptorSet, {literal(0)});
            module_.decorate(region.variable, DecorationBinding, {literal(region.binding)});
            module_.set_name(region.variable, region.name);
            if (type_.is_buffer) {
                module_.require(type_.storage ? CapabilityImageBuffer : CapabilitySampledBuffer);
            } else if (axes_ == 1) {
                module_.require(type_.storage ? CapabilityImage1D : CapabilitySampled1D);
            }
        }
        const Draft::Detour start(draft_, 0);
        image_ = draft_.reuse({OpLoad, region.variable}, false,
                              [&] { return draft_.add(OpLoad, image, {region.variable}); });
    }

    /// Of the first level.
    Id size(std::uint32_t axis) {
        if (axis >= axes_) {
            return draft_.uint(1);
        }
        module_.require(CapabilityImageQuery);
        const Draft::Detour start(draft_, 0);
        const Id type = axes_ == 1 ? draft_.word : module_.vector_type(draft_.word, axes_);
        const Id all = type_.storage || type_.is_buffer
                           ? draft_.pure(OpImageQuerySize, type, {image_})
                           : draft_.pure(OpImageQuerySizeLod, type, {image_, draft_.uint(0)});
        return axes_ == 1 ? all
                          : draft_.pure(OpCompositeExtract, draft_.word, {all, literal(axis)});
    }

    /// The arguments are x, y, z or the layer, and the level.
    std::array<Id, 4> read(std::span<const Value> at) {
        if (type_.storage) {
            module_.require(CapabilityStorageImageReadWithoutFormat);
        }
        const Id texel =
            draft_.add(type_.storage ? OpImageRead : OpImageFetch, module_.vector_type(channel_, 4),
                       with_level({image_, position(at)}, at[3].id));
        std::array<Id, 4> channels{};
        for (std::uint32_t i = 0; i < 4; ++i) {
            channels[i] = draft_.pure(OpCompositeExtract, channel_, {texel, literal(i)});
            channels[i] = channel_ == draft_.single || channel_ == draft_.word
                              ? channels[i]
                              : draft_.pure(OpBitcast, draft_.word, {channels[i]});
        }
        return channels;
    }

    /// The channels follow.
    void write(std::span<const Value> at, Id guard) {
        module_.require(CapabilityStorageImageWriteWithoutFormat);
        spirv::Operands channels;
        for (const Value& each : at.subspan(4)) {
            channels.emplace_back(draft_[each.id].type == channel_
                                      ? each.id
                                      : draft_.pure(OpBitcast, channel_, {each.id}));
        }
        const Id texel =
            draft_.pure(OpCompositeConstruct, module_.vector_type(channel_, 4), channels);
        draft_.add(OpImageWrite, 0, with_level({image_, position(at), texel}, at[3].id), guard);
    }

  private:
    Id position(std::span<const Value> at) {
        spirv::Operands parts;
        std::ranges::transform(at.first(axes_), std::back_inserter(parts), &Value::id);
        if (type_.storage && self_.is_vulkan) {
            // It has one level, and any other lies outside it.
            parts[0] = draft_.select(draft_.compare(OpIEqual, at[3].id, draft_.uint(0)), parts[0],
                                     draft_.uint(~0U));
        }
        return axes_ == 1 ? Id{parts[0]}
                          : draft_.pure(OpCompositeConstruct,
                                        module_.vector_type(draft_.word, axes_), parts);
    }

    spirv::Operands with_level(spirv::Operands operands, Id level) {
        if (type_.is_buffer || (type_.storage && draft_.known(level) == 0)) {
            return operands;
        }
        if (type_.storage && self_.is_vulkan) {
            self_.program.bindings[binding_].is_examined = true;
            if (self_.form.arguments[binding_].number % 256 > 1) {
                self_.refuse(fmt::format(
                    "'{}' can be written, so on {} only its first level can "
                    "be reached. Pass a level() of it, or use the device \"cuda\" or \"cpu\".",
                    name_, self_.environment.device));
            }
            return operands;
        }
        operands.insert(operands.end(), {literal(ImageOperandsLodMask), level});
        return operands;
    }

    Importer& self_;
    Draft& draft_;
    spirv::Module& module_;
    const std::string& name_;
    const std::uint32_t binding_;
    const TextureType& type_;
    std::uint32_t axes_ = 0;
    Id channel_ = 0, image_ = 0;
};

} // namespace

std::optional<Id> call_texture(Importer& self, const Intrinsic& call) {
    if (call.name != "read_texel" && call.name != "write_texel" && call.name != "texture_size") {
        return std::nullopt;
    }
    Draft& draft = self.draft;
    const Pointer& texture = call.pointer(0);
    const Type& type = *call.site.type;
    std::array<Id, 4> results{};
    results.fill(call.name == "write_texel" ? 0 : draft.constant(draft.type_of(type), 0));
    for (const std::uint32_t id : texture.regions()) {
        Region& region = self.regions[id];
        if (region.kind != Region::Kind::resource || region.is_null ||
            self.program.bindings[region.binding].kind != BindingKind::texture) {
            continue;
        }
        const Id chosen = draft.compare(OpIEqual, self.region_number(texture), draft.uint(id));
        Image image(self, region);
        if (call.name == "write_texel") {
            image.write(call.arguments.subspan(1), chosen);
        } else if (call.name == "texture_size") {
            results[0] = draft.select(chosen, image.size(constant_in(self, call, 1)), results[0]);
        } else {
            std::ranges::transform(
                image.read(call.arguments.subspan(1)), results, results.begin(),
                [&](Id found, Id other) { return draft.select(chosen, found, other); });
        }
    }
    // The other channels of a texel go to the pointers that follow.
    for (std::size_t i = 1; call.name == "read_texel" && i < 4; ++i) {
        self.store(call.pointer(4 + i), results[i], {4, false, &type});
    }
    return results[0];
}

} // namespace kernlet::compiler::llvm
