// The variables of the regions. Vulkan has no bytes that can be read as any type. So there a buffer
// has one variable for each type of access, as has group memory if the driver allows that. Any
// other memory is an array of its smallest piece.

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/tensor_transfer.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

bool is_access(const spirv::Instruction& each) {
    return each.op == OpLoad || each.op == OpStore || spirv::is_atomic(each.op);
}

class Declarer {
  public:
    Declarer(Importer& self, spirv::Function& function)
        : self_(self), module_(self.module), function_(function), layouts_(module_) {}

    void run() {
        for (Region& region : self_.regions) {
            if (self_.environment.is_any && region.kind == Region::Kind::buffer &&
                region.binding != self_.program.own_addresses) {
                show_declared_type(region);
            }
            if (region.variable != 0 && region.kind != Region::Kind::resource) {
                uses_[region.variable].region = &region;
            }
        }
        std::ranges::for_each(function_.code, [&](const spirv::Instruction& each) { note(each); });
        has_blocks_ = self_.is_vulkan &&
                      self_.environment.features.contains("group_memory_blocks") &&
                      std::ranges::any_of(uses_, [](const auto& each) {
                          return each.second.region->kind == Region::Kind::group &&
                                 each.second.types.size() > 1;
                      });
        for (auto& [variable, use] : uses_) {
            use.is_used ? declare(variable, use) : void();
        }
        spirv::rewrite(module_, function_, [&](spirv::Builder& code, spirv::Instruction& each) {
            if (each.op == OpArrayLength && self_.is_vulkan) {
                measure(code, each);
            } else if (is_access(each) && chains_.contains(each[0]) &&
                       !stays_raw(uses_[chains_[each[0]][0]])) {
                access(code, each);
            } else if (spirv::is_tensor_transfer(each.op) && self_.is_vulkan) {
                const spirv::Instruction& chain = chains_[each[0]];
                const Id element = element_for(uses_[chain[0]], module_.pointee_of(each[0]));
                each.operands[0] =
                    pointer_to(code, chain, element, index_of(code, chain, size_of(element)));
                code.keep(std::move(each));
            } else if (each.op != OpRawAccessChainNV || stays_raw(uses_[each[0]])) {
                code.keep(std::move(each));
            }
        });
        const auto start = std::ranges::find_if(
            function_.code.begin() + 1, function_.code.end(),
            [](const spirv::Instruction& each) { return each.op != OpVariable; });
        std::stable_partition(own_.begin(), own_.end(),
                              [](const spirv::Instruction& each) { return each.op == OpVariable; });
        function_.code.insert(start, own_.begin(), own_.end());
    }

  private:
    struct Use {
        const Region* region = nullptr;
        bool is_used = false;
        /// The size of the smallest piece, and the type of all pieces if they have one.
        std::uint64_t piece = 8;
        std::set<Id> scalars, types;
        /// Among the blocks of group memory.
        std::uint64_t start = 0;
        Id element = 0;
        /// For a buffer on Vulkan, by their elements.
        std::map<Id, Id> views;
    };

    std::uint64_t size_of(Id type) { return layouts_.of(type).size; }
    Id integer_type(std::uint64_t bytes) {
        return module_.type(OpTypeInt, {literal(8 * bytes), literal(0)});
    }
    bool stays_raw(const Use& use) const {
        return !self_.is_vulkan && (use.region->kind == Region::Kind::buffer ||
                                    use.region->kind == Region::Kind::group);
    }
    bool is_in_blocks(const Use& use) const {
        return has_blocks_ && use.region->kind == Region::Kind::group;
    }
    /// Of the array through which an access of this type goes.
    Id element_for(const Use& use, Id type) const {
        return use.region->kind == Region::Kind::buffer || is_in_blocks(use) ? type : use.element;
    }
    std::uint64_t alignment_of(const spirv::Instruction& access) {
        return spirv::is_atomic(access.op) ? size_of(module_.pointee_of(access[0]))
                                           : access.operands.back().word;
    }

    void note(const spirv::Instruction& each) {
        if (each.op == OpRawAccessChainNV) {
            chains_[each.result] = each;
        } else if (each.op == OpArrayLength) {
            uses_.at(each[0]).is_used = true;
        } else if (spirv::is_tensor_transfer(each.op)) {
            const Id scalar = module_.pointee_of(each[0]);
            Use& use = uses_.at(chains_[each[0]][0]);
            use.is_used = true;
            use.piece = std::min(use.piece, size_of(scalar));
            use.scalars.insert(scalar);
            use.types.insert(scalar);
        } else if (is_access(each) && chains_.contains(each[0])) {
            const spirv::Instruction& chain = chains_[each[0]];
            Use& use = uses_.at(chain[0]);
            const Id type = module_.pointee_of(each[0]), scalar = module_.scalar_of(type).result;
            use.is_used = true;
            use.piece = std::min({use.piece, size_of(scalar), alignment_of(each)});
            use.scalars.insert(scalar);
            use.types.insert(type);
            if (use.region->kind == Region::Kind::buffer) {
                Binding& binding = self_.program.bindings[use.region->binding];
                binding.widest_access =
                    std::max<std::uint64_t>(binding.widest_access, size_of(type));
                // It may be the word of an atomic byte.
                const bool is_for_byte = spirv::is_atomic(each.op) && binding.type->element &&
                                         binding.type->stride % 4 != 0;
                use.piece = is_for_byte ? 1 : use.piece;
            }
        }
    }

    Id array_of(Id element, std::uint64_t length) {
        return module_.declare(OpTypeArray, 0,
                               {element, module_.constant(std::max<std::uint64_t>(length, 1))});
    }

    /// The checker names an element by these arrays.
    Id in_bytes(const Type* type, std::uint64_t size) {
        return type && type->kind == Kind::array
                   ? array_of(in_bytes(type->parts[0], type->parts[0]->size), type->length)
                   : module_.declare(OpTypeStruct, 0, {array_of(integer_type(1), size)});
    }

    void add_global(Id variable, const Region& region, StorageClass storage, Id type,
                    Id initializer = 0) {
        spirv::Instruction declared{
            OpVariable, module_.pointer_type(storage, type), variable, {literal(storage)}};
        if (initializer != 0) {
            declared.operands.emplace_back(initializer);
        }
        module_.set_type(variable, declared.type);
        module_.set_name(variable, region.name);
        storage == StorageClassFunction ? own_.push_back(std::move(declared))
                                        : module_.append(std::move(declared));
    }

    Id block_of(Id array, Id element) {
        module_.decorate(array, DecorationArrayStride, {literal(size_of(element))});
        return block_of(array);
    }
    Id block_of(Id member) {
        const Id block = module_.declare(OpTypeStruct, 0, {member});
        module_.decorate(block, DecorationBlock);
        module_.decorate(block, DecorationOffset, {literal(0)}, 0);
        return block;
    }

    /// A binding has the name and the type of the first variable that the code names.
    void show_declared_type(const Region& region) {
        const Id variable = module_.new_id();
        bind(variable, region,
             block_of(declared_type(self_.draft, *self_.program.bindings[region.binding].type)));
        if (!region.is_null) {
            const Id type = module_.type_of(variable);
            own_.push_back({OpCopyObject, type, module_.new_id(type), {variable}});
        }
    }

    void add_buffer(Id variable, const Region& region, Id element) {
        bind(variable, region,
             block_of(module_.declare(OpTypeRuntimeArray, 0, {element}), element));
        require_narrow_accesses(module_, element);
    }

    void bind(Id variable, const Region& region, Id block) {
        add_global(variable, region, StorageClassStorageBuffer, block);
        module_.decorate(variable, DecorationDescriptorSet, {literal(0)});
        module_.decorate(variable, DecorationBinding, {literal(region.binding)});
        const bool overlaps = self_.form.arguments[region.binding].overlaps;
        if (self_.is_vulkan && !self_.program.bindings[region.binding].writable && !overlaps) {
            module_.decorate(variable, DecorationNonWritable);
        } else if (self_.is_vulkan && self_.shares_buffers &&
                   module_.memory_model[1] != MemoryModelVulkan) {
            module_.decorate(variable, DecorationCoherent);
        }
        if (overlaps) {
            module_.decorate(variable, DecorationAliased);
        }
    }

    Id view(Use& use, Id element) {
        Id& variable = use.views[element];
        if (variable == 0) {
            add_buffer(variable = module_.new_id(), *use.region, element);
        }
        if (use.views.size() > 1 && self_.program.bindings[use.region->binding].writable) {
            for (const auto& [type, each] : use.views) {
                module_.decorate(each, DecorationAliased);
            }
        }
        return variable;
    }

    /// All group memory, as an array of one type.
    Id group_view(Id element) {
        Id& variable = group_views_[element];
        if (variable == 0) {
            const Id array = array_of(element, group_size_ / size_of(element));
            add_global(variable = module_.new_id(), {.name = "threadgroup"}, StorageClassWorkgroup,
                       block_of(array, element));
            module_.decorate(variable, DecorationAliased);
            module_.extensions.insert("SPV_KHR_workgroup_memory_explicit_layout");
            module_.require(CapabilityWorkgroupMemoryExplicitLayoutKHR);
            if (const std::uint32_t bits = module_.scalar_of(element)[0]; bits < 32) {
                module_.require(bits == 8 ? CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR
                                          : CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR);
            }
        }
        return variable;
    }

    Id contents_of(const Region& region, Id element, Id array) {
        const std::uint64_t step = size_of(element);
        std::string bytes = region.global->bytes;
        bytes.resize(round_up(std::max(region.size, step), step));
        for (const auto& [offset, address] : region.global->addresses) {
            const std::uint64_t bits =
                self_
                    .draft[self_.address_of(
                        *self_.value_of({nullptr, none, address.global, address.bits}).pointer)]
                    .bits;
            bytes.replace(offset, sizeof bits, reinterpret_cast<const char*>(&bits), sizeof bits);
        }
        spirv::Operands parts;
        for (std::uint64_t offset = 0; offset < bytes.size(); offset += step) {
            std::uint64_t bits = 0;
            bytes.copy(reinterpret_cast<char*>(&bits), step, offset);
            parts.emplace_back(module_.constant(element, bits));
        }
        return module_.declare(OpConstantComposite, array, std::move(parts));
    }

    void declare(Id variable, Use& use) {
        const Region& region = *use.region;
        if (region.kind == Region::Kind::buffer) {
            return self_.is_vulkan ? void() : add_buffer(variable, region, integer_type(1));
        }
        if (region.kind == Region::Kind::group && region.binding == none) {
            self_.program.own_group_memory += round_up(region.size, 16);
        }
        if (is_in_blocks(use)) {
            use.start = std::exchange(group_size_, group_size_ + round_up(region.size, 16));
            return;
        }
        if (stays_raw(use)) {
            return add_global(variable, region, StorageClassWorkgroup,
                              in_bytes(region.type, region.size));
        }
        const bool is_alike = use.scalars.size() == 1 && size_of(*use.scalars.begin()) == use.piece;
        use.element = is_alike ? *use.scalars.begin() : integer_type(use.piece);
        const Id array = array_of(use.element, round_up(region.size, use.piece) / use.piece);
        if (region.kind == Region::Kind::table) {
            add_global(variable, region, StorageClassPrivate, array,
                       contents_of(region, use.element, array));
            module_.decorate(variable, DecorationNonWritable);
        } else {
            add_global(variable, region,
                       region.kind == Region::Kind::group ? StorageClassWorkgroup
                                                          : StorageClassFunction,
                       array);
        }
    }

    /// No access tells a size from the multiple of the smallest piece below it.
    void measure(spirv::Builder& code, const spirv::Instruction& each) {
        Use& use = uses_[each[0]];
        const std::uint64_t piece = std::min<std::uint64_t>(use.piece, 4);
        const bool is_alike = use.scalars.size() == 1 && size_of(*use.scalars.begin()) == piece;
        const Id count = code.uint(
            OpArrayLength,
            {view(use, is_alike ? *use.scalars.begin() : integer_type(piece)), literal(0)});
        code.keep({each.type == module_.uint_type() ? OpCopyObject : OpUConvert,
                   each.type,
                   each.result,
                   {code.uint(OpIMul, {count, module_.constant(piece)})}});
    }

    /// The index of a chain among elements of `size` bytes.
    Id index_of(spirv::Builder& code, const spirv::Instruction& chain, std::uint64_t size) {
        const std::uint64_t stride = module_.integer(chain[1]),
                            offset = module_.integer(chain[3]) + uses_[chain[0]].start;
        const std::uint64_t unit = std::gcd(std::gcd(stride, offset), size);
        if (const auto known = module_.constant_bits(chain[2])) {
            return module_.constant((*known * stride + offset) / size);
        }
        Id index = module_.type_of(chain[2]) == module_.uint_type()
                       ? chain[2]
                       : code.uint(OpUConvert, {chain[2]});
        index =
            stride == unit ? index : code.uint(OpIMul, {index, module_.constant(stride / unit)});
        index = offset == 0 ? index : code.uint(OpIAdd, {index, module_.constant(offset / unit)});
        return unit == size ? index : code.uint(OpUDiv, {index, module_.constant(size / unit)});
    }

    Id pointer_to(spirv::Builder& code, const spirv::Instruction& chain, Id element, Id index) {
        Use& use = uses_[chain[0]];
        if (is_in_blocks(use)) {
            return code.value(OpAccessChain, module_.pointer_type(StorageClassWorkgroup, element),
                              {group_view(element), module_.constant(0), index});
        }
        return use.region->kind == Region::Kind::buffer
                   ? code.value(OpAccessChain,
                                module_.pointer_type(StorageClassStorageBuffer, element),
                                {view(use, element), module_.constant(0), index})
                   : code.value(OpAccessChain,
                                module_.pointer_type(module_.storage_of(chain[0]), element),
                                {chain[0], index});
    }

    /// The same bits as scalars of another type.
    std::vector<Id> recut(spirv::Builder& code, const std::vector<Id>& from, Id to) {
        const std::uint64_t size = size_of(module_.type_of(from[0])), wanted = size_of(to);
        const Id work = integer_type(std::max<std::uint64_t>({size, wanted, 4}));
        const auto convert = [&](Id type, Id value) {
            return module_.type_of(value) == type ? value : code.value(OpUConvert, type, {value});
        };
        const auto shifted = [&](Op op, Id value, std::uint64_t bytes) {
            value = convert(work, code.as(integer_type(size), value));
            return bytes == 0 ? value : code.value(op, work, {value, module_.constant(8 * bytes)});
        };
        std::vector<Id> result;
        for (std::uint64_t at = 0; at < from.size() * size; at += wanted) {
            Id bits = size == wanted ? from[at / size]
                                     : shifted(OpShiftRightLogical, from[at / size], at % size);
            for (std::uint64_t more = size; more < wanted; more += size) {
                bits =
                    code.value(OpBitwiseOr, work,
                               {bits, shifted(OpShiftLeftLogical, from[(at + more) / size], more)});
            }
            result.push_back(
                code.as(to, size == wanted ? bits : convert(integer_type(wanted), bits)));
        }
        return result;
    }

    void access(spirv::Builder& code, spirv::Instruction& each) {
        const spirv::Instruction& chain = chains_[each[0]];
        const Use& use = uses_[chain[0]];
        const Id type = module_.pointee_of(each[0]), scalar = module_.scalar_of(type).result;
        const Id element = element_for(use, type);
        const Id first = index_of(code, chain, size_of(element));
        if (element == type) {
            each.operands[0] = pointer_to(code, chain, element, first);
            return code.keep(std::move(each));
        }
        if (spirv::is_atomic(each.op)) {
            throw Refusal{
                fmt::format(
                    "'{}' holds atomic objects beside numbers of another size, which {} cannot "
                    "have in threadgroup memory. Make two variables of it.",
                    use.region->name, self_.environment.device),
                each.line};
        }
        std::vector<Id> parts;
        for (std::uint32_t i = 0; each.op == OpStore && i < size_of(type) / size_of(scalar); ++i) {
            parts.push_back(type == scalar
                                ? each[1]
                                : code.value(OpCompositeExtract, scalar, {each[1], literal(i)}));
        }
        parts = each.op == OpStore ? recut(code, parts, element) : parts;
        for (std::uint32_t i = 0; i < size_of(type) / size_of(element); ++i) {
            const auto known = module_.constant_bits(first);
            const Id index = known    ? module_.constant(*known + i)
                             : i == 0 ? first
                                      : code.uint(OpIAdd, {first, module_.constant(i)});
            const Id pointer = pointer_to(code, chain, element, index);
            each.op == OpStore ? void(code.add(OpStore, {pointer, parts[i]}))
                               : parts.push_back(code.load(pointer));
            code.function.code.back().guard = each.guard;
        }
        if (each.op == OpLoad) {
            parts = recut(code, parts, scalar);
            code.keep({type == scalar ? OpCopyObject : OpCompositeConstruct,
                       type,
                       each.result,
                       {parts.begin(), parts.end()},
                       each.line});
        }
    }

    Importer& self_;
    spirv::Module& module_;
    spirv::Function& function_;
    spirv::Layouts layouts_;
    std::map<Id, Use> uses_;
    std::unordered_map<Id, spirv::Instruction> chains_;
    std::vector<spirv::Instruction> own_;
    /// Whether group memory has a variable for each type of access too.
    bool has_blocks_ = false;
    std::uint64_t group_size_ = 0;
    std::map<Id, Id> group_views_;
};

} // namespace

void require_narrow_accesses(spirv::Module& module, Id type) {
    if (const std::uint32_t bits = module.scalar_of(type)[0]; bits < 32) {
        module.require(bits == 8 ? CapabilityStorageBuffer8BitAccess
                                 : CapabilityStorageBuffer16BitAccess);
    }
}

void declare_variables(Importer& self, spirv::Function& function) {
    Declarer(self, function).run();
}

} // namespace kernlet::compiler::llvm
