// Small XLA programs, for the readers' tests and as seeds for fuzzing.
#pragma once

namespace tpusim {

/// Three steps of x = tanh(x W), which are stacked; then a gradient, which updates W in place.
inline constexpr const char* kStableHloStep = R"mlir(#loc1 = loc("jit(f)/cell/dot_general"(#loc2))
module @jit_f attributes {mhlo.num_partitions = 1 : i32} {
  func.func public @main(%w: tensor<256x256xf32> {tf.aliasing_output = 0 : i32} loc("w"),
                         %x: tensor<8x256xf32> loc("x")) -> (tensor<256x256xf32>) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %z = stablehlo.constant dense<0.000000e+00> : tensor<3x8x256xf32>
    %0:3 = stablehlo.while(%i = %c, %h = %x, %all = %z) : tensor<i32>, tensor<8x256xf32>, tensor<3x8x256xf32>
    cond {
      %n = stablehlo.constant dense<3> : tensor<i32>
      %1 = stablehlo.compare  LT, %i, %n,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1>
    } do {
      %one = stablehlo.constant dense<1> : tensor<i32>
      %1 = func.call @cell(%h, %w) : (tensor<8x256xf32>, tensor<256x256xf32>) -> tensor<8x256xf32>
      %2 = stablehlo.broadcast_in_dim %1, dims = [1, 2] : (tensor<8x256xf32>) -> tensor<1x8x256xf32>
      %3 = stablehlo.dynamic_update_slice %all, %2, %i, %c, %c : tensor<3x8x256xf32>
      %4 = stablehlo.add %i, %one : tensor<i32>
      stablehlo.return %4, %1, %3 : tensor<i32>, tensor<8x256xf32>, tensor<3x8x256xf32>
    }
    %1 = stablehlo.dot_general %0#2, %0#2, contracting_dims = [0, 1] x [0, 1] : tensor<256x256xf32>
    %2 = stablehlo.subtract %w, %1 : tensor<256x256xf32>
    return %2 : tensor<256x256xf32>
  }
  func.func private @cell(%h: tensor<8x256xf32>, %w: tensor<256x256xf32>) -> tensor<8x256xf32> {
    %0 = stablehlo.dot_general %h, %w, contracting_dims = [1] x [0] : tensor<8x256xf32> loc(#loc1)
    %1 = stablehlo.tanh %0 : tensor<8x256xf32>
    return %1 : tensor<8x256xf32>
  }
}
#loc2 = loc("model.py":3:4)
)mlir";

/// The same.
inline constexpr const char* kHloStep =
    R"hlo(HloModule jit_f, input_output_alias={ {}: (0, {}, may-alias) }

test {
  s = (s32[], f32[8,256], f32[3,8,256], f32[256,256]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] constant(3)
  ROOT lt = pred[] compare(i, n), direction=LT
}

body {
  s = (s32[], f32[8,256], f32[3,8,256], /*index=3*/f32[256,256]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  h = f32[8,256]{1,0} get-tuple-element(s), index=1
  all = f32[3,8,256] get-tuple-element(s), index=2
  w = f32[256,256] get-tuple-element(s), index=3
  one = s32[] constant(1)
  zero = s32[] constant(0)
  d = f32[8,256] dot(h, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="jit(f)/cell/dot_general"}
  t = f32[8,256] tanh(d)
  r = f32[1,8,256] reshape(t)
  u = f32[3,8,256] dynamic-update-slice(all, r, i, zero, zero)
  next = s32[] add(i, one)
  ROOT out = (s32[], f32[8,256], f32[3,8,256], f32[256,256]) tuple(next, t, u, w)
}

ENTRY main {
  x = f32[8,256] parameter(1)
  w = f32[256,256] parameter(0)
  c = s32[] constant(0)
  f = f32[] constant(0)
  z = f32[3,8,256] broadcast(f), dimensions={}
  s = (s32[], f32[8,256], f32[3,8,256], f32[256,256]) tuple(c, x, z, w)
  l = (s32[], f32[8,256], f32[3,8,256], f32[256,256]) while(s), condition=test, body=body
  all = f32[3,8,256] get-tuple-element(l), index=2
  g = f32[256,256] dot(all, all), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}
  ROOT new = f32[256,256] subtract(w, g)
}
)hlo";

/// In MLIR's generic form too.
inline constexpr const char* kStableHloWindows = R"mlir(
func.func @main(%x: tensor<8x9x9x4xbf16>, %w: tensor<3x3x2x6xbf16>, %at: tensor<5x1xi32>) -> tensor<5x2xbf16> {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2]} {feature_group_count = 2 : i64} : (tensor<8x9x9x4xbf16>, tensor<3x3x2x6xbf16>) -> tensor<8x4x4x6xbf16>
  %1 = "stablehlo.reduce_window"(%0, %zero) <{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %m = stablehlo.maximum %a, %b : tensor<bf16>
    stablehlo.return %m : tensor<bf16>
  }) : (tensor<8x4x4x6xbf16>, tensor<bf16>) -> tensor<8x2x2x6xbf16>
  %2 = "stablehlo.select_and_scatter"(%0, %1, %zero) <{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> : tensor<8x4x4x6xbf16>
  %3 = stablehlo.reduce(%2 init: %zero) applies stablehlo.add across dimensions = [1, 2] : tensor<8x6xbf16>
  %4 = "stablehlo.gather"(%3, %at) <{slice_sizes = array<i64: 1, 6>}> : tensor<5x6xbf16>
  %values, %places = chlo.top_k(%4, k = 2) : tensor<5x6xbf16> -> (tensor<5x2xbf16>, tensor<5x2xi32>)
  return %values : tensor<5x2xbf16>
}
)mlir";

/// As XLA leaves it for a TPU: a batched dot is a convolution, and copies are asynchronous.
inline constexpr const char* kOptimizedHlo = R"hlo(HloModule m, is_scheduled=true, num_partitions=8

%fused (a: bf16[4,64,32], b: bf16[4,32,16]) -> bf16[4,64,16] {
  %a = bf16[4,64,32]{2,1,0:T(8,128)(2,1)} parameter(0)
  %b = bf16[4,32,16]{2,1,0:T(8,128)(2,1)S(1)} parameter(1)
  ROOT %c = bf16[4,64,16]{2,1,0:T(8,128)(2,1)} convolution(%a, %b), window={size=4 stride=3 lhs_dilate=4}, dim_labels=0bf_0io->0bf
}

ENTRY %main (p: bf16[4,64,32], q: bf16[4,32,16]) -> bf16[256,16] {
  %p = bf16[4,64,32]{2,1,0:T(8,128)(2,1)} parameter(0)
  %q = bf16[4,32,16]{2,1,0:T(8,128)(2,1)} parameter(1)
  %s = (bf16[4,32,16]{2,1,0:T(8,128)(2,1)S(1)}, bf16[4,32,16]{2,1,0:T(8,128)(2,1)}, u32[]{:S(2)}) copy-start(%q)
  %d = bf16[4,32,16]{2,1,0:T(8,128)(2,1)S(1)} copy-done(%s)
  %f = bf16[4,64,16]{2,1,0:T(8,128)(2,1)} fusion(bf16[4,64,32]{2,1,0} %p, %d), kind=kOutput, calls=%fused, backend_config={"a":["1"]}
  %r = bf16[256,16]{1,0:T(8,128)(2,1)} bitcast(%f)
  ROOT %sum = bf16[256,16]{1,0:T(8,128)(2,1)} all-reduce(%r), replica_groups=[2,4]<=[8]
}
)hlo";

}  // namespace tpusim
