// ARGS: -tf-functional-to-executor-conversion
// ARGS: -tf-functional-to-executor-conversion -tf-executor-split-into-island-per-op
// ARGS: -tf-functional-to-executor-conversion -tf-executor-split-into-island-per-op -tf-executor-update-control-dependencies
// ARGS: -tf-functional-to-executor-conversion -tf-executor-break-up-islands -tf-executor-convert-control-to-data-outputs
// ARGS: -tf-functional-to-executor-conversion -tf-executor-break-up-islands -tf-executor-to-functional-conversion

!variable = tensor<!tf_type.resource<tensor<f32>>>

func.func @loop(%x: tensor<f32>) -> tensor<f32> {
  %a = "tf.VarHandleOp"() {container = "", shared_name = "a"} : () -> !variable
  %b = "tf.VarHandleOp"() {container = "", shared_name = "b"} : () -> !variable
  %a_again = "tf.VarHandleOp"() {container = "", shared_name = "a"} : () -> !variable
  "tf.AssignVariableOp"(%a, %x) : (!variable, tensor<f32>) -> ()
  "tf.AssignVariableOp"(%b, %x) : (!variable, tensor<f32>) -> ()
  %first = "tf.ReadVariableOp"(%a_again) : (!variable) -> tensor<f32>
  %out:3 = "tf.While"(%a, %b, %first) {body = @round, cond = @again, is_stateless = false} : (!variable, !variable, tensor<f32>) -> (!variable, !variable, tensor<f32>)
  %last = "tf.ReadVariableOp"(%out#1) : (!variable) -> tensor<f32>
  return %last : tensor<f32>
}

func.func private @round(%a: !variable, %b: !variable, %x: tensor<f32>) -> (!variable, !variable, tensor<f32>) {
  %old = "tf.ReadVariableOp"(%a) : (!variable) -> tensor<f32>
  "tf.AssignAddVariableOp"(%a, %x) : (!variable, tensor<f32>) -> ()
  "tf.AssignVariableOp"(%b, %old) : (!variable, tensor<f32>) -> ()
  return %a, %b, %old : !variable, !variable, tensor<f32>
}

func.func private @again(%a: !variable, %b: !variable, %x: tensor<f32>) -> tensor<i1> {
  %finite = "tf.IsFinite"(%x) : (tensor<f32>) -> tensor<i1>
  return %finite : tensor<i1>
}

// An op that may do anything stands between all others. A new list has no effect.
func.func @unknown(%a: !variable, %b: !variable, %size: tensor<i32>) {
  %x = "tf.ReadVariableOp"(%a) : (!variable) -> tensor<f32>
  %y = "tf.ReadVariableOp"(%b) : (!variable) -> tensor<f32>
  "tf.Acme"() : () -> ()
  %list = "tf.TensorListReserve"(%size, %size) : (tensor<i32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<f32>>>
  %empty = "tf.EmptyTensorList"(%size, %size) : (tensor<i32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<f32>>>
  "tf.AssignVariableOp"(%a, %y) : (!variable, tensor<f32>) -> ()
  "tf.AssignVariableOp"(%b, %x) : (!variable, tensor<f32>) -> ()
  return
}

// In a loop's condition only handles count: the first loop has no effect, and the second uses just %a.
func.func @conditions(%a: !variable, %b: !variable, %x: tensor<f32>, %shape: tensor<0xi32>) {
  "tf.AssignVariableOp"(%b, %x) : (!variable, tensor<f32>) -> ()
  "tf.WhileRegion"() ({
    %noise = "tf.RandomStandardNormal"(%shape) : (tensor<0xi32>) -> tensor<f32>
    %again = "tf.Less"(%noise, %x) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "tf.Yield"(%again) : (tensor<i1>) -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : () -> ()
  "tf.WhileRegion"() ({
    %again = "tf.Acme"(%a) : (!variable) -> tensor<i1>
    "tf.Yield"(%again) : (tensor<i1>) -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : () -> ()
  %old = "tf.ReadVariableOp"(%a) : (!variable) -> tensor<f32>
  return
}
