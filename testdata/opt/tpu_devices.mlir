// ARGS: -tf-tpu-device-propagation
!t = tensor<f32>

func.func @main(%a: !t {tf.device = "/device:TPU:0"}, %b: !t {tf.device = "/device:TPU:1"}, %go: tensor<i1>) -> (!t, !t, !t) {
  %results:3 = tf_executor.graph {
    %back, %token, %c0 = tf_executor.NextIteration.Source : !t
    %late, %c1 = tf_executor.island wraps "tf.Identity"(%back) : (!t) -> !t
    %copy, %c2 = tf_executor.island wraps "tf.Identity"(%a) {device = ""} : (!t) -> !t
    %predicate, %c3 = tf_executor.LoopCond %go : tensor<i1>
    %no, %yes, %c4 = tf_executor.Switch %copy, %predicate : !t
    %mixed, %index, %c5 = tf_executor.Merge %no, %b : !t
    %computed, %c6 = tf_executor.island wraps "tf.Neg"(%a) : (!t) -> !t
    tf_executor.NextIteration.Sink [%token] %yes : !t
    tf_executor.fetch %late, %mixed, %computed : !t, !t, !t
  }
  return %results#0, %results#1, %results#2 : !t, !t, !t
}
