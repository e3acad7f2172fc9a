// ARGS: -tf-executor-tpu-v1-island-coarsening
!t = tensor<f32>

func.func @main(%x: !t) -> (!t, !t) {
  %results:2 = tf_executor.graph {
    %in, %c0 = tf_executor.island wraps "tf.TPUReplicatedInput"(%x) {index = 0, is_mirrored_variable = false, is_packed = false} : (!t) -> !t
    %first, %c1 = tf_executor.island wraps "tf.Abs"(%in) {_replication_info = "a", _xla_compile_device_type = "TPU"} : (!t) -> !t
    %early_user, %c2 = tf_executor.island wraps "tf.Exp"(%first) : (!t) -> !t
    %late_input, %c3 = tf_executor.island wraps "tf.Neg"(%x) : (!t) -> !t
    %link, %c4 = tf_executor.island wraps "tf.Identity"(%first) : (!t) -> !t
    %second, %c5 = tf_executor.island wraps "tf.Mul"(%link, %late_input) {_replication_info = "a", _xla_compile_device_type = "TPU"} : (!t, !t) -> !t
    %call, %c6 = tf_executor.island wraps "tf.LegacyCall"(%second) {f = @goes_on, _disable_call_shape_inference = false} : (!t) -> !t
    %other, %c7 = tf_executor.island(%c5) wraps "tf.Sin"(%early_user) {_replication_info = "b", _xla_compile_device_type = "TPU"} : (!t) -> !t
    tf_executor.fetch %call, %other : !t, !t
  }
  return %results#0, %results#1 : !t, !t
}

func.func private @goes_on(%x: !t) -> !t {
  %y = "tf.Cos"(%x) {_replication_info = "a", _xla_compile_device_type = "TPU"} : (!t) -> !t
  return %y : !t
}

func.func @partitioned(%x: !t, %core: tensor<i32>) -> !t {
  %y = "tf.TPUPartitionedCall"(%x, %core) {f = @goes_on, autotuner_thresh = 0} : (!t, tensor<i32>) -> !t
  return %y : !t
}
