#pragma once

#include <glslang/MachineIndependent/localintermediate.h>

#include <initializer_list>

/// glslang holds every float constant as a double, and has its own ideas at the edges of many
/// operations. cmake/ShaderTools/CMakeLists.txt has it call these, so that constants give what
/// variables do.
namespace kernlet::compiler::glsl {

/// Thrown for a constant of a type such as floate4m3_t, which would leave no trace in the SPIR-V.
struct TinyFloat {};

/// Corrects the `values` of this type that glslang got for `op`, which is EOpNull for a literal.
/// A function of several arguments passes its first, its second and its last.
void refold(glslang::TOperator op, glslang::TConstUnionArray& values, glslang::TBasicType type,
            std::initializer_list<const TIntermNode*> operands);

/// Unlike a cast, this keeps every bit of a NaN.
float to_single(double value);

} // namespace kernlet::compiler::glsl
