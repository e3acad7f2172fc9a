module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 0 : i32}} {
  func.func @main() {
    tf_executor.graph {
      tf_executor.fetch
    }
    return
  }
  func.func private @f(%arg0: tensor<*x!tf_type.resource> {tf._resource_arg_unique_id = 7 : i64} loc("r")) {
    tf_executor.graph {
      tf_executor.fetch
    }
    return
  } loc(fused<{stray_ids = "resource_arg_unique_id { key: 8 value: 3 }"}>[])
} loc(fused<{format = 1 : i64}>[])
