// ARGS: -tf-replicate-to-island
// ARGS: -tf-replicate-to-island -tf-launch-to-device-attribute -mlir-print-debuginfo
// ARGS: -mlir-print-debuginfo
!t = tensor<2xf32>

func.func @waited_for(%x: !t, %y: !t, %scale: !t) -> !t {
  %result = tf_executor.graph {
    %start = tf_executor.island wraps "tf.NoOp"() : () -> ()
    %out:4, %done = tf_executor.island(%start) {
      %r:4 = tf_device.replicate(%scale as %s: !t, [%x, %y] as %own: !t)
          {n = 2 : i32, devices = {TPU_REPLICATED_CORE_0 = ["/device:TPU:4", "/device:TPU:6"]}} {
        %product = "tf_device.launch"() ({
          %p = "tf.Mul"(%own, %s) : (!t, !t) -> !t
          tf_device.return %p : !t
        }) {device = "TPU_REPLICATED_CORE_0"} : () -> !t
        %ordinal = "tf._TPUDeviceOrdinalPlaceholder"() {logical_core = 0} : () -> tensor<i64>
        tf_device.return %product, %own : !t, !t
      }
      tf_executor.yield %r#0, %r#1, %r#2, %r#3 : !t, !t, !t, !t
    }
    %sum, %last = tf_executor.island(%done) wraps "tf.AddV2"(%out#1, %out#2) : (!t, !t) -> !t
    tf_executor.fetch %sum : !t
  }
  return %result : !t
}

func.func @unused(%x: !t) {
  tf_executor.graph {
    %done = tf_executor.island {
      tf_device.replicate(%x as %same: !t) {n = 3 : i32} {
        "tf.Log"(%same) : (!t) -> !t
      }
      tf_executor.yield
    }
    tf_executor.fetch
  }
  return
}
