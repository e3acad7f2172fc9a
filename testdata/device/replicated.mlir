// Each replica doubles the square of its input, and a collective op adds those up. It finishes only if the
// replicas run side by side.
func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>)
    attributes {tf.entry_function = {inputs = "x,y", outputs = "out0,out1,out2,out3"}} {
  %two = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %size = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %key = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %results:4 = tf_device.replicate([%x, %y] as %input: tensor<3xf32>, %two as %factor: tensor<f32>)
      {n = 2 : i32, devices = {WORKER = ["/device:CPU:0", "/device:CPU:1"]}} {
    %square = "tf_device.launch_func"(%input) {device = "WORKER", func = @square} : (tensor<3xf32>) -> tensor<3xf32>
    %both:2 = "tf_device.launch"() ({
      %own = "tf.Mul"(%square, %factor) : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32> loc("own")
      %sum = "tf.CollectiveReduceV2"(%own, %size, %key, %key) {merge_op = "Add", final_op = "Id"}
          : (tensor<3xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<3xf32> loc("sum")
      tf_device.return %own, %sum : tensor<3xf32>, tensor<3xf32>
    }) {device = "WORKER"} : () -> (tensor<3xf32>, tensor<3xf32>)
    tf_device.return %both#0, %both#1 : tensor<3xf32>, tensor<3xf32>
  }
  return %results#0, %results#1, %results#2, %results#3 : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}

func.func private @square(%x: tensor<3xf32>) -> tensor<3xf32> {
  %square = "tf_device.cluster"() ({
    %product = "tf.Mul"(%x, %x) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    tf_device.return %product : tensor<3xf32>
  }) : () -> tensor<3xf32>
  return %square : tensor<3xf32>
}
