kernlet_layer(c_interface platform)
