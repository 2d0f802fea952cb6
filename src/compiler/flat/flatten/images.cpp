// Textures, whose operations check their own bounds.

#include "compiler/flat/flatten/flattener.hpp"

#include <algorithm>
#include <bit>

namespace kernlet::compiler::flat {
namespace {

class Image {
  public:
    /// `handle` holds the texture's region, and then the sampler's if there is one.
    Image(Flattener& self, const Instruction& each, Terms handle, Id type)
        : self_(self), code_(self.code), each_(each), handle_(std::move(handle)),
          type_(self.module.definition(type).op == spv::OpTypeImage
                    ? self.module.definition(type)
                    : self.module.definition(self.module.definition(type)[0])) {
        if (!std::ranges::all_of(handle_,
                                 [](Term region) { return region.constant().has_value(); })) {
            throw self.module.error("the shader picks a texture or a sampler while it runs, which "
                                    "cuda and cpu cannot");
        }
    }
    Image(Flattener& self, const Instruction& each)
        : Image(self, each, self.scalars(each[0]), self.module.type_of(each[0])) {}

    Terms read() const { return texel(run(Op::read_texel, position(2), channel_type(), 4)); }

    void write() const {
        Terms operands = position(3), values = self_.widened(each_[2], type_is_signed());
        values.resize(4, code_.constant(values[0].type(), 0));
        operands.insert(operands.end(), values.begin(), values.end());
        run(Op::write_texel, operands, Type::none, 1);
    }

    Terms sample() const {
        Terms operands = coordinates();
        const Terms level = option(2, spv::ImageOperandsLodMask);
        append(operands, option(2, offset_masks), 3, code_.uint(0));
        if (level.empty()) {
            append(operands, option(2, spv::ImageOperandsGradMask), 3, zero());
            append(operands, option(2, spv::ImageOperandsGradMask, 1), 3, zero());
        } else {
            operands.push_back(convert(Type::f32, level[0], !is_float(level[0].type())));
        }
        return texel(
            run(level.empty() ? Op::sample_gradient : Op::sample, operands, channel_type(), 4));
    }

    Terms gather() const {
        const auto at = [&](const Terms& offset) {
            Terms operands = coordinates();
            append(operands, offset, 3, code_.uint(0));
            operands.push_back(self_.scalar(each_[2]));
            return run(Op::gather_texels, operands, channel_type(), 4);
        };
        const Terms offsets = option(3, spv::ImageOperandsConstOffsetsMask);
        if (offsets.empty()) {
            return texel(at(option(3, offset_masks)));
        }
        Terms values;
        for (std::size_t i = 0; i < 8; i += 2) {
            values.push_back(at({offsets.at(i), offsets.at(i + 1)})[3]);
        }
        return texel(values);
    }

    Terms query() const {
        const bool at_level = each_.op == spv::OpImageQuerySizeLod;
        Terms sizes =
            run(Op::texture_size, {at_level ? integers(each_[1])[0] : code_.uint(0)}, Type::u32, 4);
        sizes.resize(each_.op == spv::OpImageQueryLevels ? 4
                                                         : self_.layouts.of(each_.type).scalars);
        for (Term& size : sizes) {
            size = convert(self_.number_of(each_.type).stored(), size);
        }
        return each_.op == spv::OpImageQueryLevels ? Terms{sizes[3]} : sizes;
    }

    Pointer texel_pointer() const {
        return {.region = std::uint32_t(handle_[0].node().bits),
                .type = self_.module.pointee_of(each_.result),
                .stride = 1,
                .index = run(Op::texel_offset, position(each_.operands.size()), Type::u64, 1)[0],
                .inner = code_.uint(0),
                .alignment = 4,
                .storage = spv::StorageClassImage};
    }

  private:
    static inline const std::uint32_t offset_masks =
        spv::ImageOperandsConstOffsetMask | spv::ImageOperandsOffsetMask;

    static void append(Terms& operands, Terms more, std::size_t count, Term padding) {
        more.resize(count, padding);
        operands.insert(operands.end(), more.begin(), more.end());
    }

    Term zero() const { return code_.number(Type::f32, 0); }
    bool type_is_signed() const {
        const Instruction& channel = self_.module.definition(type_[0]);
        return channel.op == spv::OpTypeInt && channel[1] != 0;
    }
    Type channel_type() const {
        return self_.number_of(type_[0]).is_real() ? Type::f32 : Type::u32;
    }
    std::size_t axes() const {
        return type_[1] == spv::Dim1D || type_[1] == spv::DimBuffer ? 1
               : type_[1] == spv::Dim2D                             ? 2
                                                                    : 3;
    }

    Terms integers(Id id) const {
        Terms values = self_.widened(id, true);
        for (Term& value : values) {
            value = convert(Type::u32, value);
        }
        return values;
    }

    /// The image operand with one of the bits in `wanted`, where the mask is operand `at`.
    Terms option(std::size_t at, std::uint32_t wanted, std::size_t skip = 0) const {
        const std::uint32_t mask = at < each_.operands.size() ? each_[at] : 0;
        if ((mask & wanted) == 0) {
            return {};
        }
        const std::uint32_t before = mask & ((mask & wanted) - 1);
        const std::size_t gradient = (before & spv::ImageOperandsGradMask) != 0 ? 1 : 0;
        return self_.widened(each_[at + 1 + std::popcount(before) + gradient + skip], true);
    }

    /// x, y, z or the layer, and the level.
    Terms position(std::size_t options) const {
        Terms at = integers(each_[1]);
        at.resize(axes() + type_[3]);
        for (std::size_t axis = 0; const Term& offset : option(options, offset_masks)) {
            at.at(axis) = at.at(axis) + offset;
            ++axis;
        }
        at.resize(3, code_.uint(0));
        append(at, option(options, spv::ImageOperandsLodMask), 1, code_.uint(0));
        return at;
    }

    /// u, v, and w or the layer.
    Terms coordinates() const {
        Terms at = self_.widened(each_[1]);
        for (std::size_t axis = 0; each_.op == spv::OpImageSampleProjExplicitLod && axis < axes();
             ++axis) {
            at[axis] = at[axis] / at.at(axes());
        }
        at.resize(axes() + type_[3]);
        at.resize(3, zero());
        return at;
    }

    Terms texel(Terms values) const {
        values.resize(self_.layouts.of(each_.type).scalars);
        return values;
    }

    Terms run(Op op, Terms operands, Type type, std::uint32_t count) const {
        operands.insert(operands.begin(), self_.guard_of(each_));
        return code_.add_several(
            {.op = op,
             .type = type,
             .in = values_of(operands),
             .which = has(op, Operation::numbered) ? std::uint32_t(handle_.back().node().bits) : 0,
             .access = {std::uint32_t(handle_[0].node().bits)},
             .count = count});
    }

    Flattener& self_;
    Builder& code_;
    const Instruction& each_;
    Terms handle_;
    const Instruction& type_;
};

} // namespace

bool flatten_image(Flattener& self, const Instruction& each) {
    switch (each.op) {
    case spv::OpSampledImage:
        self.define(each, Terms{self.scalar(each[0]), self.scalar(each[1])});
        break;
    case spv::OpImage: self.define(each, Terms{self.scalar(each[0])}); break;
    case spv::OpImageFetch:
    case spv::OpImageRead: self.finish(each, Image(self, each).read()); break;
    case spv::OpImageWrite: Image(self, each).write(); break;
    case spv::OpImageSampleExplicitLod:
    case spv::OpImageSampleProjExplicitLod: self.finish(each, Image(self, each).sample()); break;
    case spv::OpImageGather: self.finish(each, Image(self, each).gather()); break;
    case spv::OpImageQuerySize:
    case spv::OpImageQuerySizeLod:
    case spv::OpImageQueryLevels: self.finish(each, Image(self, each).query()); break;
    case spv::OpImageTexelPointer: {
        const Pointer variable = self.pointer(each[0]);
        self.define(
            each,
            Image(self, each, {self.code.uint(variable.region)}, variable.type).texel_pointer());
        break;
    }
    default: return false;
    }
    return true;
}

} // namespace kernlet::compiler::flat
