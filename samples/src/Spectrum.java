/** Calls native code that uses its plan before anything has made one. */
public class Spectrum {
    static native double transform(int points);

    public static void main(String[] arguments) {
        System.loadLibrary("spectrum");
        System.out.println(transform(512));
    }
}
