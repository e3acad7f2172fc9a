// ARGS: -quant-merge-initializer-function-ops-to-main -mlir-print-debuginfo
// ARGS: -quant-merge-save-function-ops-to-main -mlir-print-debuginfo
// ARGS: -quant-merge-initializer-function-ops-to-main -quant-merge-save-function-ops-to-main -quant-merge-duplicate-resource-ops
!path = tensor<!tf_type.string>
!handle = tensor<!tf_type.resource<!path>>

module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@setup, @restore]} : () -> ()
  "tf_saved_model.asset"() {sym_name = "words", filename = "assets/words.txt"} : () -> ()

  func.func @setup(%words: !path {tf_saved_model.bound_input = @words})
      attributes {tf_saved_model.exported_names = ["setup"], tf_saved_model.initializer_type = "init_op"} {
    tf_executor.graph {
      %printed = tf_executor.island wraps "tf.Remember"(%words) : (!path) -> ()
      tf_executor.fetch %printed : !tf_executor.control
    }
    return
  }

  func.func @restore(%prefix: !path {tf_saved_model.index_path = ["__tf_file_prefix"]})
      attributes {tf_saved_model.exported_names = ["restore"], tf_saved_model.initializer_type = "restore_op"} {
    tf_executor.graph {
      %v, %c = tf_executor.island wraps "tf.VarHandleOp"() {container = "", shared_name = "origin"} : () -> !handle
      %set = tf_executor.island wraps "tf.AssignVariableOp"(%v, %prefix) {validate_shape = false} : (!handle, !path) -> ()
      tf_executor.fetch %set : !tf_executor.control
    }
    return
  }

  func.func private @tf_quant__save(%prefix: !path) {
    tf_executor.graph {
      %v, %c = tf_executor.island wraps "tf.VarHandleOp"() {container = "", shared_name = "origin"} : () -> !handle
      %value, %read = tf_executor.island wraps "tf.ReadVariableOp"(%v) : (!handle) -> !path
      %written = tf_executor.island wraps "tf.WriteFile"(%prefix, %value) : (!path, !path) -> ()
      tf_executor.fetch %written : !tf_executor.control
    }
    return
  }

  func.func @main(%x: tensor<f32> {tf_saved_model.index_path = ["x"]})
      attributes {tf.entry_function = {inputs = "x:0", outputs = ""}, tf_saved_model.exported_names = ["main"]} {
    tf_executor.graph {
      tf_executor.fetch
    }
    return
  }
}
