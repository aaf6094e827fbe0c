/* Cooperative matrices, in the shape that the device has listed. A shader that includes this file
 * exists only with HALF, and runs in full subgroups of SUBGROUP threads. */
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(constant_id = 900) const int MATRIX_M = 8; /* 8 or 16, as are the next two */
layout(constant_id = 901) const int MATRIX_N = 8;
layout(constant_id = 902) const int MATRIX_K = 8;
layout(constant_id = 903) const int SUBGROUP = 8;

#define LANE int(gl_SubgroupInvocationID)
#undef THREAD /* nothing promises that subgroups follow the order of the threads */
#define THREAD (int(gl_SubgroupID) * SUBGROUP + LANE)
#define SUBGROUP_BARRIER()                                                   \
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, \
                   gl_SemanticsAcquireRelease)
#define MATRIX(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define left_matrix MATRIX(float16_t, MATRIX_M, MATRIX_K, gl_MatrixUseA)
#define right_matrix MATRIX(float16_t, MATRIX_K, MATRIX_N, gl_MatrixUseB)
#define sum_matrix MATRIX(float, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator)
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor
