from fastgrid._runtime.buffer import Buffer

def write_means(
    picture: Buffer, channels: int, distance: int, out: Buffer, threads: int | None
) -> None: ...
