// Two devices each put a value into a variable of their own twice. What follows must see all four writes.
!handle = tensor<!tf_type.resource<tensor<3xf32>>>

func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>)
    attributes {tf.entry_function = {inputs = "x,y", outputs = "out0,out1,out2"}} {
  %left = "tf.VarHandleOp"() {shared_name = "left", device = "/device:CPU:0"} : () -> !handle loc("left")
  %right = "tf.VarHandleOp"() {shared_name = "right", device = "/device:CPU:1"} : () -> !handle loc("right")
  %results:2 = "tf_device.parallel_execute"() ({
    %sum = "tf_device.launch"() ({
      %value = "tf.AddV2"(%x, %y) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32> loc("sum")
      "tf.AssignVariableOp"(%left, %value) : (!handle, tensor<3xf32>) -> () loc("set_left")
      "tf.AssignAddVariableOp"(%left, %value) : (!handle, tensor<3xf32>) -> () loc("add_left")
      tf_device.return %value : tensor<3xf32>
    }) {device = "/device:CPU:0"} : () -> tensor<3xf32>
    tf_device.return %sum : tensor<3xf32>
  }, {
    %product = "tf_device.launch"() ({
      %value = "tf.Mul"(%x, %y) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32> loc("product")
      "tf.AssignVariableOp"(%right, %value) : (!handle, tensor<3xf32>) -> () loc("set_right")
      "tf.AssignAddVariableOp"(%right, %value) : (!handle, tensor<3xf32>) -> () loc("add_right")
      tf_device.return %value : tensor<3xf32>
    }) {device = "/device:CPU:1"} : () -> tensor<3xf32>
    tf_device.return %product : tensor<3xf32>
  }) : () -> (tensor<3xf32>, tensor<3xf32>)
  %a = "tf.ReadVariableOp"(%left) : (!handle) -> tensor<3xf32> loc("read_left")
  %b = "tf.ReadVariableOp"(%right) : (!handle) -> tensor<3xf32> loc("read_right")
  %total = "tf.AddV2"(%a, %b) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32> loc("total")
  return %results#0, %results#1, %total : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>
}
