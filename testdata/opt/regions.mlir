// ARGS: -tf-functional-control-flow-to-regions
// ARGS: -tf-functional-control-flow-to-regions=allow-passthrough-args
// ARGS: -tf-region-control-flow-to-functional
// ARGS: -tf-functional-control-flow-to-regions -tf-region-control-flow-to-functional

func.func private @halve(tensor<*xf32>) -> tensor<*xf32>
func.func private @double(tensor<*xf32>) -> tensor<*xf32>
func.func private @is_large(tensor<*xf32>) -> tensor<i32>

func.func @with_functions(%count: tensor<i32>, %x: tensor<2xf32>) -> tensor<*xf32> {
  %a = "tf.If"(%count, %x) {_tag = 1, else_branch = @double, is_stateless = true, then_branch = @halve} : (tensor<i32>, tensor<2xf32>) -> tensor<*xf32>
  %b = "tf.Case"(%count, %a) {branches = [@halve, @double, @halve], is_stateless = false} : (tensor<i32>, tensor<*xf32>) -> tensor<*xf32>
  %c = "tf.While"(%b) {body = @halve, cond = @is_large, device = "/cpu:0", is_stateless = true} : (tensor<*xf32>) -> tensor<*xf32>
  return %c : tensor<*xf32>
}

// The regions use values from outside, which become arguments. A constant is copied.
func.func @with_regions(%p: tensor<i1>, %x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %y = "tf.WhileRegion"(%x) ({
  ^bb0(%now: tensor<f32>):
    %less = "tf.Less"(%now, %limit) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "tf.Yield"(%less) : (tensor<i1>) -> ()
  }, {
  ^bb0(%now: tensor<f32>):
    %next = "tf.IfRegion"(%p) ({
      %sum = "tf.AddV2"(%now, %one) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      "tf.Yield"(%sum) : (tensor<f32>) -> ()
    }, {
      "tf.Yield"(%limit) : (tensor<f32>) -> ()
    }) {is_stateless = true} : (tensor<i1>) -> tensor<f32> loc("choice")
    "tf.Yield"(%next) : (tensor<f32>) -> ()
  }) {is_stateless = true} : (tensor<f32>) -> tensor<f32> loc("climb")
  return %y : tensor<f32>
}
