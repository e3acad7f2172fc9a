// ARGS: -tf-device-cluster-outlining -mlir-print-debuginfo
// ARGS: -tf-xla-inline-device-ops
// ARGS: -tf-device-convert-launch-func-to-tf-call -mlir-print-debuginfo
!t = tensor<f32>

func.func @main(%x: !t, %y: !t) -> !t {
  %outer = "tf_device.cluster"() ({
    %difference = "tf.Sub"(%y, %x) : (!t, !t) -> !t
    %inner = "tf_device.cluster"() ({
      %product = "tf.Mul"(%difference, %y) : (!t, !t) -> !t
      tf_device.return %product : !t
    }) {_cluster_outlined_function_name = "product"} : () -> !t
    tf_device.return %inner : !t
  }) {policy = "all", topology = ""} : () -> !t
  %placed = "tf_device.launch_func"(%outer) {device = "/GPU:0", func = @_func} : (!t) -> !t
  return %placed : !t
}

func.func private @_func(%x: !t) -> !t {
  %remote = tf_device.remote_run "/job:worker" @main(%x, %x) {retries = 2} : (!t, !t) -> !t
  tf_device.send %remote "key" "/job:chief" : !t
  %answer = tf_device.receive "reply" "/job:chief" {slow} : !t
  return %answer : !t
}
