//! Multiplies a matrix of 8-bit weights by a vector, from Rust: typed uploads, a uniform struct, a
//! launch and a readback. The module `kernlet` is a safe wrapper over as much of the C interface as
//! that takes.
//!
//!     rustc --edition 2021 int8_matvec.rs -C link-args="$(kernlet config --libs)"

const SOURCE: &str = "
struct Params { rows: u32, words: u32, scale: f32 }
@group(0) @binding(0) var<storage, read> weights: array<u32>;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.rows { return; }
    var sum = 0.0;
    for (var i = 0u; i < params.words; i++) {
        sum += dot(vec4f(unpack4xI8(weights[id.x * params.words + i])), x[i]);
    }
    y[id.x] = params.scale * sum;
}";

#[repr(C)]
struct Params {
    rows: u32,
    words: u32,
    scale: f32,
}

fn main() -> Result<(), String> {
    use kernlet::{Argument, Device};
    let (rows, columns) = (100, 64);
    let weights: Vec<i8> = (0..rows * columns).map(|i| (i * 37 % 251) as i8).collect();
    let packed: Vec<u32> = weights
        .chunks(4)
        .map(|four| u32::from_le_bytes(std::array::from_fn(|i| four[i] as u8)))
        .collect();
    let x: Vec<f32> = (0..columns).map(|i| (i % 7) as f32 - 3.0).collect();
    let params = Params {
        rows: rows as u32,
        words: columns as u32 / 4,
        scale: 0.25,
    };

    let device = Device::open()?;
    let y = device.zeros::<f32>(rows)?;
    device.kernel(SOURCE)?.launch(
        rows,
        &[
            Argument::buffer(&device.upload(&packed)?),
            Argument::buffer(&device.upload(&x)?),
            Argument::buffer(&y),
            Argument::uniform(&params),
        ],
    )?;
    let result = y.download()?;

    let dot = |row: &[i8]| -> f32 { row.iter().zip(&x).map(|(&w, v)| f32::from(w) * v).sum() };
    let expected = weights.chunks(columns).map(|row| params.scale * dot(row));
    assert_eq!(result, expected.collect::<Vec<_>>());
    println!("{:?}", &result[..4]);
    Ok(())
}

mod kernlet {
    use std::ffi::{c_char, c_int, c_void, CStr};
    use std::marker::PhantomData;
    use std::ptr::{null, null_mut};

    type Raw = *mut c_void;

    #[repr(C)]
    struct Grid {
        counts: [i64; 3],
        counts_groups: bool,
        group_size: [i64; 3],
    }

    extern "C" {
        fn kernlet_last_error() -> *const c_char;
        fn kernlet_device_open(id: *const c_char, device: *mut Raw) -> c_int;
        fn kernlet_device_release(device: Raw);
        fn kernlet_buffer_create(
            device: Raw,
            dtype: *const c_char,
            count: usize,
            data: *const c_void,
            buffer: *mut Raw,
        ) -> c_int;
        fn kernlet_buffer_read(buffer: Raw, data: *mut c_void, size: usize) -> c_int;
        fn kernlet_buffer_release(buffer: Raw);
        fn kernlet_kernel_create(
            device: Raw,
            source: *const c_void,
            size: usize,
            options: *const c_void,
            kernel: *mut Raw,
        ) -> c_int;
        fn kernlet_kernel_release(kernel: Raw);
        fn kernlet_launch(
            kernel: Raw,
            grid: *const Grid,
            arguments: *const Argument,
            count: usize,
            future: *mut Raw,
        ) -> c_int;
    }

    fn check(status: c_int) -> Result<(), String> {
        let reason = || unsafe { CStr::from_ptr(kernlet_last_error()) }.to_string_lossy();
        match status {
            0 => Ok(()),
            _ => Err(reason().into_owned()),
        }
    }

    /// A handle, and the function that releases it.
    struct Owned(Raw, unsafe extern "C" fn(Raw));

    impl Owned {
        fn new(
            release: unsafe extern "C" fn(Raw),
            create: impl FnOnce(*mut Raw) -> c_int,
        ) -> Result<Self, String> {
            let mut raw = null_mut();
            check(create(&mut raw))?;
            Ok(Self(raw, release))
        }
    }

    impl Drop for Owned {
        fn drop(&mut self) {
            unsafe { (self.1)(self.0) }
        }
    }

    /// # Safety
    /// `DTYPE` must have the type's size, and any bits must be a value of it.
    pub unsafe trait Element: Copy + Default {
        const DTYPE: &'static CStr;
    }
    unsafe impl Element for f32 {
        const DTYPE: &'static CStr = c"float32";
    }
    unsafe impl Element for u32 {
        const DTYPE: &'static CStr = c"uint32";
    }

    pub struct Device(Owned);

    impl Device {
        pub fn open() -> Result<Self, String> {
            let open = |out| unsafe { kernlet_device_open(null(), out) };
            Owned::new(kernlet_device_release, open).map(Self)
        }

        pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>, String> {
            self.buffer(data.len(), data.as_ptr())
        }

        pub fn zeros<T: Element>(&self, count: usize) -> Result<Buffer<T>, String> {
            self.buffer(count, null())
        }

        fn buffer<T: Element>(&self, count: usize, data: *const T) -> Result<Buffer<T>, String> {
            let handle = Owned::new(kernlet_buffer_release, |out| unsafe {
                kernlet_buffer_create(self.0 .0, T::DTYPE.as_ptr(), count, data.cast(), out)
            })?;
            Ok(Buffer(handle, count, PhantomData))
        }

        pub fn kernel(&self, source: &str) -> Result<Kernel, String> {
            let handle = Owned::new(kernlet_kernel_release, |out| unsafe {
                kernlet_kernel_create(self.0 .0, source.as_ptr().cast(), source.len(), null(), out)
            });
            handle.map(Kernel)
        }
    }

    pub struct Buffer<T>(Owned, usize, PhantomData<T>);

    impl<T: Element> Buffer<T> {
        /// Waits for the work that was queued before.
        pub fn download(&self) -> Result<Vec<T>, String> {
            let mut data = vec![T::default(); self.1];
            let size = size_of_val(data.as_slice());
            check(unsafe { kernlet_buffer_read(self.0 .0, data.as_mut_ptr().cast(), size) })?;
            Ok(data)
        }
    }

    /// A `kernlet_argument`: name, buffer, value and size.
    #[repr(C)]
    pub struct Argument<'a>(
        *const c_char,
        Raw,
        *const c_void,
        usize,
        PhantomData<&'a ()>,
    );

    impl<'a> Argument<'a> {
        pub fn buffer<T>(buffer: &'a Buffer<T>) -> Self {
            Self(null(), buffer.0 .0, null(), 0, PhantomData)
        }

        /// `T` has the layout of the shader's struct. kernlet checks its size.
        pub fn uniform<T>(value: &'a T) -> Self {
            let address = std::ptr::from_ref(value).cast();
            Self(null(), null_mut(), address, size_of::<T>(), PhantomData)
        }
    }

    pub struct Kernel(Owned);

    impl Kernel {
        pub fn launch(&self, threads: usize, arguments: &[Argument]) -> Result<(), String> {
            let grid = Grid {
                counts: [threads as i64, 1, 1],
                counts_groups: false,
                group_size: [0; 3],
            };
            let (first, count) = (arguments.as_ptr(), arguments.len());
            check(unsafe { kernlet_launch(self.0 .0, &grid, first, count, null_mut()) })
        }
    }
}
