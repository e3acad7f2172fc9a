// For -tf-test-side-effect-analysis, which TensorFlow's wheel lacks: nothing is recorded.

!variable = tensor<!tf_type.resource<tensor<f32>>>

// expected-remark@below {{ID: 6}}
func.func @reads_overlap(%a: !variable, %b: !variable) {
  // expected-remark@below {{ID: 0}}
  // expected-remark@below {{Successors: {4}}}
  %x = "tf.ReadVariableOp"(%a) : (!variable) -> tensor<f32>
  // expected-remark@below {{ID: 1}}
  %same = "tf.Identity"(%a) : (!variable) -> !variable
  // expected-remark@below {{ID: 2}}
  // expected-remark@below {{Successors: {4}}}
  %y = "tf.ReadVariableOp"(%same) : (!variable) -> tensor<f32>
  // expected-remark@below {{ID: 3}}
  "tf.AssignVariableOp"(%b, %x) : (!variable, tensor<f32>) -> ()
  // expected-remark@below {{ID: 4}}
  // expected-remark@below {{Predecessors: {0,2}}}
  "tf.AssignVariableOp"(%a, %y) : (!variable, tensor<f32>) -> ()
  // expected-remark@below {{ID: 5}}
  // expected-remark@below {{Sinks: {3,4}}}
  return
}
