// ARGS: -mlir-disable-threading
// ARGS: -mlir-print-debuginfo

func.func @branches(%x: tensor<f32>) -> tensor<f32> {
  %yes = arith.constant true
  %five = arith.constant 5 : i32
  %one = "tf.Const"() {device = "/cpu:0", value = dense<1.0> : tensor<f32>} : () -> tensor<f32> loc("one")
  %two = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32> loc("one")
  %values, %indices = "tf.Unique"(%one) : (tensor<f32>) -> (tensor<*xf32>, tensor<*xi32>)
  %any = builtin.unrealized_conversion_cast %x : tensor<f32> to tensor<7xf32>
  cf.br ^define
^use(%carried: tensor<f32>):
  %sum = arith.addf %carried, %later : tensor<f32>
  cf.cond_br %yes, ^use(%sum : tensor<f32>), ^end
^define:
  %later = func.call @branches(%two) : (tensor<f32>) -> tensor<f32>
  cf.br ^use(%x : tensor<f32>)
^end:
  return %sum : tensor<f32>
^never:
  return %x : tensor<f32>
}

func.func private @declared(tensor<2xf32, "rows">) -> i32
