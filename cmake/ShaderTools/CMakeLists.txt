# The parts of glslang and SPIRV-Tools that kernlet uses. cmake/ShaderTools.cmake builds this project
# and sets GLSLANG and SPIRV_TOOLS to the folders of the crates that carry them.
cmake_minimum_required(VERSION 3.22)
project(kernlet_shader_tools LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-O1 -DNDEBUG -w -ffunction-sections -fdata-sections)

# glslang, without HLSL, from a copy with the corrections below.
file(COPY "${GLSLANG}/native/glslang/glslang" "${GLSLANG}/native/glslang/SPIRV" DESTINATION source)
set(root "${PROJECT_BINARY_DIR}/source")
set(front "${root}/glslang/MachineIndependent")

function(replace_in file old new)
  file(READ "${file}" text)
  string(FIND "${text}" "${old}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "This version of ${file} lacks the text to correct: ${old}")
  endif()
  string(REPLACE "${old}" "${new}" text "${text}")
  file(WRITE "${file}" "${text}")
endfunction()

function(insert_before file old new)
  replace_in("${file}" "${old}" "${new}\n${old}")
endfunction()

# glslang 16.6 drops unknown letters from the end of a swizzle, so that it reads `v.Y` as `v.x`.
insert_before("${front}/ParseContextBase.cpp" "fieldSet[i] = ebadswizzle;" "selector.push_back(0);")

# Each constant that it works out goes through src/compiler/read/glsl/folding.cpp.
file(APPEND "${front}/localintermediate.h" [[
namespace kernlet::compiler::glsl {
void refold(glslang::TOperator, glslang::TConstUnionArray&, glslang::TBasicType,
            std::initializer_list<const TIntermNode*>);
float to_single(double);
}
]])
set(refold kernlet::compiler::glsl::refold)
insert_before("${front}/Constant.cpp"
  "TIntermConstantUnion *newNode = new TIntermConstantUnion(newConstArray, returnType);\n    newNode->setLoc"
  "${refold}(op, newConstArray, returnType.getBasicType(), {this, rightNode});")
insert_before("${front}/Constant.cpp"
  "TIntermConstantUnion *newNode = new TIntermConstantUnion(newConstArray, returnType);\n    newNode->getWritableType"
  "${refold}(op, newConstArray, returnType.getBasicType(), {this});")
insert_before("${front}/Constant.cpp"
  "TIntermConstantUnion *newNode = new TIntermConstantUnion(newConstArray, aggrNode->getType());"
  "${refold}(aggrNode->getOp(), newConstArray, aggrNode->getBasicType(), {children[0], children[children.size() > 1], children.back()});")
insert_before("${front}/Intermediate.cpp" "return addConstantUnion(leftUnionArray, TType(promoteTo,"
  "${refold}(EOpConvNumeric, leftUnionArray, promoteTo, {node});")
insert_before("${front}/Intermediate.cpp" "return addConstantUnion(unionArray, TType(baseType, EvqConst), loc, literal);"
  "${refold}(EOpNull, unionArray, baseType, {});")
replace_in("${root}/SPIRV/GlslangToSpv.cpp" "(float)consts[nextConst].getDConst()"
  "kernlet::compiler::glsl::to_single(consts[nextConst].getDConst())")

# src/compiler/read/glsl/sizes.cpp limits its memory.
insert_before("${front}/PoolAlloc.cpp" "namespace glslang {"
  "namespace kernlet::compiler::glsl { void count_allocation(size_t); }")
replace_in("${front}/PoolAlloc.cpp" "::allocate(size_t numBytes)\n{"
  "::allocate(size_t numBytes)\n{ kernlet::compiler::glsl::count_allocation(numBytes);")

# It gives `%` the dividend's sign between constants, and the divisor's anywhere else.
replace_in("${root}/SPIRV/GlslangToSpv.cpp" "binOp = spv::Op::OpSMod;" "binOp = spv::Op::OpSRem;")

# It checks an index against the default of a length that the host may set.
replace_in("${front}/ParseContextBase.cpp" "type.getArraySizes()->getOuterNode()->getAsSymbolNode() == nullptr" "true")

# It forgets which offsets the shader states, which src/compiler/read/glsl/blocks.cpp must keep.
insert_before("${front}/ParseHelper.cpp" "memberQualifier = newMemberQualification;"
  "newMemberQualification.explicitOffset = memberQualifier.hasOffset();")

# It takes the argument `sampler2D(a, b)` for a variable `ab`, where those are a function's parameters.
replace_in("${front}/ParseHelper.cpp" "TIntermNode* remappedArgument = intermTyped;\n        {\n            TIntermSymbol*"
  "TIntermNode* remappedArgument = intermTyped;\n if (!intermTyped->getAsAggregate()) {\n TIntermSymbol*")

# It drops an atomic counter's binding, and neither checks its offset nor gives it the default.
replace_in("${front}/ParseContextBase.cpp" "if (!intermediate.getAutoMapBindings()) {" "{")
insert_before("${front}/ParseHelper.cpp" "// Convert atomic_uint into members of a buffer block"
  "TVariable counter(&identifier, type); fixOffset(loc, counter); type.getQualifier() = counter.getType().getQualifier();")
replace_in("${front}/ParseHelper.cpp" "explicitOffset = false;" "explicitOffset = type.getQualifier().hasOffset();")

# It refuses cooperative matrices of doubles, and chooses between two with an OpSelect, which takes none.
replace_in("${front}/ParseHelper.cpp" "case EbtSpirvType:\n            break;\n        default:\n            error(loc, \"coopmat"
  "case EbtSpirvType: case EbtDouble: break; default: error(loc, \"coopmat")
insert_before("${root}/SPIRV/GlslangToSpv.cpp" "// OpSelect can do all other types"
  "if (node->getType().isCoopMat() || node->getType().isTensorLayoutNV() || node->getType().isTensorViewNV()) return false;")
# A tile's second decode function only repeats the first for several elements at once.
replace_in("${root}/SPIRV/GlslangToSpv.cpp" "if (vectorFuncId != 0) {" "if (false) {")

file(GLOB sources "${front}/*.cpp" "${front}/preprocessor/*.cpp" "${root}/glslang/GenericCodeGen/*.cpp"
     "${root}/glslang/ResourceLimits/ResourceLimits.cpp" "${root}/SPIRV/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(doc|disassemble|SpvTools|glslang_tab)\\.cpp$")
# The parser's macros would spoil the files after it, so it goes last.
add_library(glslang STATIC ${sources} "${front}/glslang_tab.cpp")
target_include_directories(glslang PRIVATE "${root}" "${GLSLANG}/native/build_info")
target_compile_definitions(glslang PRIVATE ENABLE_SPIRV)

# SPIRV-Tools' parser, assembler, disassembler and validator, without the optimizer.
set(root "${SPIRV_TOOLS}/spirv-tools")
file(GLOB sources "${root}/source/*.cpp" "${root}/source/util/*.cpp" "${root}/source/val/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(mimalloc|pch_source|timer|spirv_(fuzzer|reducer)_options)\\.cpp$")
add_library(spirv_tools STATIC ${sources})
# One of its private functions has the name of another file's.
set_source_files_properties("${root}/source/val/validate_ray_tracing_reorder.cpp"
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(spirv_tools PRIVATE "${root}" "${root}/include" "${SPIRV_TOOLS}/generated"
                           "${SPIRV_TOOLS}/spirv-headers/include"
                           "${SPIRV_TOOLS}/spirv-headers/include/spirv/unified1")
target_compile_options(spirv_tools PRIVATE -fno-exceptions)
