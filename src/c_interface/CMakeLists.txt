kernlet_layer(c_interface core)
