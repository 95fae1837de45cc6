//! The xLSTM fusion networks of rangefuse, with their kernels, training and model file.
