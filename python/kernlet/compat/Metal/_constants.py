"""Metal's enumerations, with Apple's values: programs often write the numbers."""

MTLStorageModeShared, MTLStorageModeManaged, MTLStorageModePrivate = range(3)
MTLCPUCacheModeDefaultCache, MTLCPUCacheModeWriteCombined = range(2)

MTLResourceStorageModeShift = 4
MTLResourceStorageModeMask = 0xF0
MTLResourceStorageModeShared = 0x00
MTLResourceStorageModeManaged = 0x10
MTLResourceStorageModePrivate = 0x20
MTLResourceCPUCacheModeDefaultCache = MTLResourceOptionCPUCacheModeDefault = 0
MTLResourceCPUCacheModeWriteCombined = MTLResourceOptionCPUCacheModeWriteCombined = 1
MTLResourceHazardTrackingModeDefault = 0x000
MTLResourceHazardTrackingModeUntracked = 0x100
MTLResourceHazardTrackingModeTracked = 0x200
MTLResourceUsageRead, MTLResourceUsageWrite, MTLResourceUsageSample = 1, 2, 4

MTLPurgeableStateKeepCurrent = 1
MTLPurgeableStateNonVolatile = 2
MTLPurgeableStateVolatile = 3
MTLPurgeableStateEmpty = 4

MTLCommandBufferStatusNotEnqueued = 0
MTLCommandBufferStatusEnqueued = 1
MTLCommandBufferStatusCommitted = 2
MTLCommandBufferStatusScheduled = 3
MTLCommandBufferStatusCompleted = 4
MTLCommandBufferStatusError = 5

MTLCommandBufferErrorDomain = "MTLCommandBufferErrorDomain"
MTLCommandBufferErrorNone = 0
MTLCommandBufferErrorInternal = 1
MTLCommandBufferErrorPageFault = 3
MTLCommandBufferErrorOutOfMemory = 8
MTLCommandBufferErrorInvalidResource = 9

MTLLibraryErrorDomain = "MTLLibraryErrorDomain"
MTLLibraryErrorUnsupported = 1
MTLLibraryErrorCompileFailure = 3
MTLLibraryErrorFunctionNotFound = 5

MTLDispatchTypeSerial, MTLDispatchTypeConcurrent = range(2)
MTLBarrierScopeBuffers, MTLBarrierScopeTextures = 1, 2
MTLFunctionTypeKernel = 3
MTLPipelineOptionNone = 0

MTLMathModeSafe, MTLMathModeRelaxed, MTLMathModeFast = range(3)
MTLMathFloatingPointFunctionsFast, MTLMathFloatingPointFunctionsPrecise = range(2)
MTLLibraryOptimizationLevelDefault, MTLLibraryOptimizationLevelSize = range(2)
MTLLanguageVersion1_1, MTLLanguageVersion1_2 = 0x10001, 0x10002
MTLLanguageVersion2_0, MTLLanguageVersion2_1, MTLLanguageVersion2_2 = range(0x20000, 0x20003)
MTLLanguageVersion2_3, MTLLanguageVersion2_4 = 0x20003, 0x20004
MTLLanguageVersion3_0, MTLLanguageVersion3_1, MTLLanguageVersion3_2 = range(0x30000, 0x30003)

MTLGPUFamilyApple1, MTLGPUFamilyApple2, MTLGPUFamilyApple3 = range(1001, 1004)
MTLGPUFamilyApple4, MTLGPUFamilyApple5, MTLGPUFamilyApple6 = range(1004, 1007)
MTLGPUFamilyApple7, MTLGPUFamilyApple8, MTLGPUFamilyApple9 = range(1007, 1010)
MTLGPUFamilyMac1, MTLGPUFamilyMac2 = 2001, 2002
MTLGPUFamilyCommon1, MTLGPUFamilyCommon2, MTLGPUFamilyCommon3 = range(3001, 3004)
MTLGPUFamilyMetal3 = 5001

MTLDataTypeFloat, MTLDataTypeFloat2, MTLDataTypeFloat3, MTLDataTypeFloat4 = range(3, 7)
MTLDataTypeHalf, MTLDataTypeHalf2, MTLDataTypeHalf3, MTLDataTypeHalf4 = range(16, 20)
MTLDataTypeInt, MTLDataTypeInt2, MTLDataTypeInt3, MTLDataTypeInt4 = range(29, 33)
MTLDataTypeUInt, MTLDataTypeUInt2, MTLDataTypeUInt3, MTLDataTypeUInt4 = range(33, 37)
MTLDataTypeShort, MTLDataTypeShort2, MTLDataTypeShort3, MTLDataTypeShort4 = range(37, 41)
MTLDataTypeUShort, MTLDataTypeUShort2, MTLDataTypeUShort3, MTLDataTypeUShort4 = range(41, 45)
MTLDataTypeChar, MTLDataTypeChar2, MTLDataTypeChar3, MTLDataTypeChar4 = range(45, 49)
MTLDataTypeUChar, MTLDataTypeUChar2, MTLDataTypeUChar3, MTLDataTypeUChar4 = range(49, 53)
MTLDataTypeBool, MTLDataTypeBool2, MTLDataTypeBool3, MTLDataTypeBool4 = range(53, 57)
MTLDataTypeLong, MTLDataTypeLong2, MTLDataTypeLong3, MTLDataTypeLong4 = range(81, 85)
MTLDataTypeULong, MTLDataTypeULong2, MTLDataTypeULong3, MTLDataTypeULong4 = range(85, 89)
MTLDataTypeBFloat, MTLDataTypeBFloat2, MTLDataTypeBFloat3, MTLDataTypeBFloat4 = range(121, 125)

MTLTextureType1D = 0
MTLTextureType2D, MTLTextureType2DArray = 2, 3
MTLTextureTypeCube = 5
MTLTextureType3D = 7
MTLTextureUsageUnknown, MTLTextureUsageShaderRead, MTLTextureUsageShaderWrite = range(3)

MTLSamplerMinMagFilterNearest, MTLSamplerMinMagFilterLinear = range(2)
MTLSamplerMipFilterNotMipmapped, MTLSamplerMipFilterNearest, MTLSamplerMipFilterLinear = range(3)
MTLSamplerAddressModeClampToEdge = 0
MTLSamplerAddressModeMirrorClampToEdge = 1
MTLSamplerAddressModeRepeat = 2
MTLSamplerAddressModeMirrorRepeat = 3
MTLSamplerAddressModeClampToZero = 4

MTLPixelFormatR8Unorm, MTLPixelFormatR8Snorm = 10, 12
MTLPixelFormatR8Uint, MTLPixelFormatR8Sint = 13, 14
MTLPixelFormatR16Unorm, MTLPixelFormatR16Snorm = 20, 22
MTLPixelFormatR16Uint, MTLPixelFormatR16Sint, MTLPixelFormatR16Float = 23, 24, 25
MTLPixelFormatRG8Unorm, MTLPixelFormatRG8Snorm = 30, 32
MTLPixelFormatRG8Uint, MTLPixelFormatRG8Sint = 33, 34
MTLPixelFormatR32Uint, MTLPixelFormatR32Sint, MTLPixelFormatR32Float = 53, 54, 55
MTLPixelFormatRG16Unorm, MTLPixelFormatRG16Snorm = 60, 62
MTLPixelFormatRG16Uint, MTLPixelFormatRG16Sint, MTLPixelFormatRG16Float = 63, 64, 65
MTLPixelFormatRGBA8Unorm, MTLPixelFormatRGBA8Unorm_sRGB, MTLPixelFormatRGBA8Snorm = 70, 71, 72
MTLPixelFormatRGBA8Uint, MTLPixelFormatRGBA8Sint = 73, 74
MTLPixelFormatBGRA8Unorm, MTLPixelFormatBGRA8Unorm_sRGB = 80, 81
MTLPixelFormatRG32Uint, MTLPixelFormatRG32Sint, MTLPixelFormatRG32Float = 103, 104, 105
MTLPixelFormatRGBA16Unorm, MTLPixelFormatRGBA16Snorm = 110, 112
MTLPixelFormatRGBA16Uint, MTLPixelFormatRGBA16Sint, MTLPixelFormatRGBA16Float = 113, 114, 115
MTLPixelFormatRGBA32Uint, MTLPixelFormatRGBA32Sint, MTLPixelFormatRGBA32Float = 123, 124, 125
