import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;

/** Hadoop's client, with the commands of the load generator's {@code probe}. */
public final class Probe {
  private Probe() {}

  public static void main(String[] args) throws IOException {
    var fs = (DistributedFileSystem) FileSystem.get(new Configuration());
    for (String line = IO.readln(); line != null; line = IO.readln()) {
      try {
        IO.println(answer(fs, line.split(" ")));
      } catch (FileNotFoundException | FileAlreadyExistsException e) {
        IO.println("no");
      } catch (IOException e) {
        IO.println("error " + e.toString().lines().findFirst().orElseThrow());
      }
    }
  }

  private static FsPermission mode(String number) {
    return new FsPermission(Short.parseShort(number));
  }

  private static byte[] contents(String length) {
    byte[] bytes = new byte[Integer.parseInt(length)];
    for (int at = 0; at < bytes.length; at++) {
      bytes[at] = (byte) (at * 31 + at / 4099 + bytes.length);
    }
    return bytes;
  }

  private static String answer(DistributedFileSystem fs, String[] words) throws IOException {
    Path path = new Path(words[1]);
    boolean isDone = true;
    switch (words[0]) {
      case "mkdir" -> isDone = fs.mkdirs(path, mode(words[2]));
      case "chmod" -> fs.setPermission(path, mode(words[2]));
      case "rename" -> fs.rename(path, new Path(words[2]), Options.Rename.NONE);
      case "delete" -> isDone = fs.delete(path, false);
      case "stat" -> {
        return Short.toString(fs.getFileStatus(path).getPermission().toShort());
      }
      case "write" -> {
        try (var out = fs.create(path)) {
          out.write(contents(words[2]));
        }
      }
      case "read" -> {
        try (var in = fs.open(path)) {
          isDone = Arrays.equals(in.readAllBytes(), contents(words[2]));
        }
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return isDone ? "yes" : "no";
  }
}
